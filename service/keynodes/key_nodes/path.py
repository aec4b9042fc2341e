"""What extraction found. Nothing here trains."""

from dataclasses import dataclass, field, replace

from keynodes.key_nodes.rounds import Round
from keynodes.options import KeyNodeOptions
from keynodes.results.report import Verification
from keynodes.training.committee import Committee
from keynodes.training.problem import Problem


@dataclass(frozen=True)
class EliminationPath:
    problem: Problem
    options: KeyNodeOptions
    rounds: tuple[Round, ...]  # one of each size, from `full` down
    key: Round
    is_cut_short: bool  # by the time limit
    budget: Round | None = None  # it need not be among `rounds`
    frequencies: dict[str, float] | None = None  # how often each input is chosen
    substitutes: dict[str, list[str]] = field(default_factory=dict)  # for each key node
    stand_ins: dict[str, str] = field(default_factory=dict)  # for a dropped input, a key node
    verification: Verification | None = None

    @property
    def by_paper(self) -> bool:
        return self.key.pooled.members[0].spec.recipe.algorithm.extraction == "threshold"

    @property
    def main_rounds(self) -> list[Round]:
        """Those that will be asked most: full, key, the named sizes and the budget's."""
        named = [one for one in self.rounds if one.size in self.options.sizes]
        return list(dict.fromkeys([self.rounds[0], self.key, *named, self.budget or self.key]))

    def served_by(self, round_: Round, committee: Committee) -> EliminationPath:
        """With another committee for one round. Its figures are taken as they are."""
        new = replace(round_, committee=committee)
        return replace(
            self,
            rounds=tuple(new if one is round_ else one for one in self.rounds),
            key=new if self.key is round_ else self.key,
            budget=new if self.budget is round_ else self.budget,
        )

    def cost(self, round_: Round) -> float | None:
        return self.options.bill(round_.columns) if self.options.is_priced else None
