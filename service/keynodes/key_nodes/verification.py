"""The paper's two checks that the other inputs can go."""

from dataclasses import replace

from keynodes.key_nodes.rounds import Round
from keynodes.results.report import Verification
from keynodes.training.committee import HeldOut, Member
from keynodes.training.problem import Problem
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import successor

_VERIFICATION = 3  # names the streams of random numbers


def verify(problem: Problem, full: Round, key: Round, run: Run) -> Verification | None:
    """None if the time limit comes first."""
    examples, members = problem.examples(full.columns), full.pooled.members

    def check(fold: int) -> tuple[Member, Member]:
        member, kept = members[fold], key.nested[fold] if key.nested else key
        if not (dropped := set(full.columns) - set(kept.columns)):
            return member, member
        zeroed = replace(examples, inputs=examples.encoder.zero(examples.inputs, dropped))
        random, width = run.random(_VERIFICATION, fold), key.size / full.size
        retrained = successor(member, zeroed, width, random, Log(run), is_brief=True)
        return Member.scored(member.network, member.spec, zeroed), retrained

    if run.is_out_of_time:
        return None
    at_test, in_training = zip(*run.map(check, range(len(members))), strict=True)
    if run.is_out_of_time:
        return None
    # The checks are made on the small networks, and put on the scale of the served committee.
    scale = full.error / full.held_out.error if full.held_out.error else 1
    return Verification(
        original=full.error,
        zeroed_at_test=scale * HeldOut.of(problem, at_test).error,
        zeroed_in_training=scale * HeldOut.of(problem, in_training).error,
        retrained=key.error,
    )
