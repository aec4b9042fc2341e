"""Two versions on one dataset, and the rule that an alias moves only to one that is no worse."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from keynodes.errors import InputError
from keynodes.results.comparison import Comparison
from keynodes_service.access.caller import Caller
from keynodes_service.datasets.queries import get_summary, load_table
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.models.schemas import Alias
from keynodes_service.models.serving import Serving
from keynodes_service.models.store import Version, resolve
from keynodes_service.monitoring.schemas import ComparisonReply, Gate
from keynodes_service.projects import audit
from keynodes_service.web.budget import Cost, Turn


async def compare_versions(
    serving: Serving, request: Request, new: Version, old: Version, gate: Gate
) -> ComparisonReply:
    after, before = [await serving.models.get(one.project, one.reference) for one in (new, old)]
    if "forecasting" in (after.model.description.task, before.model.description.task):
        raise InputError("Forecasting models cannot be compared on a dataset.")

    def work(turn: Turn) -> Comparison:
        with serving.database.read() as connection:
            dataset = get_summary(connection, new.project, gate.dataset_id)
            memory, seconds = Cost.of_stored(dataset.size_bytes)
            seconds += sum(2 * one.cost(dataset.rows).seconds for one in (after, before))
            turn.expect(Cost(memory, seconds))
            table = load_table(connection, new.project, dataset.id)
        return after.model.compare(
            before.model, table, variant=gate.variant, tolerance=gate.tolerance, check=turn.check
        )

    found = await serving.budget.run(
        request.scope, request.receive, work, Cost(), serving.limits.score_seconds
    )
    seen = [
        f"{one.reference} learned from this dataset, which flatters it."
        for one in (new, old)
        if gate.dataset_id in one.lineage
    ]
    return ComparisonReply(
        **dict(found) | {"warnings": seen + found.warnings},
        model=new.reference,
        previous_model=old.reference,
        dataset_id=gate.dataset_id,
    )


async def pass_gate(
    serving: Serving,
    request: Request,
    caller: Caller,
    name: str,
    alias: str,
    version: int,
    gate: Gate,
) -> ComparisonReply | None:
    """Raise unless the alias may move. None if there is no other version to compare with."""

    def find() -> tuple[Version, Version | None]:
        with serving.database.read() as connection:
            new = resolve(connection, caller.project, f"{name}@{version}")
            get_summary(connection, caller.project, gate.dataset_id)
            try:
                return new, resolve(connection, caller.project, f"{name}@{alias}")
            except NotFoundError:
                return new, None

    def record_refusal(found: ComparisonReply) -> None:
        details = {"version": version, "dataset_id": gate.dataset_id, "finding": found.finding}
        with serving.database.write() as connection:
            audit.record(connection, caller, "alias.refused", f"{name}@{alias}", **details)

    new, old = await run_in_threadpool(find)
    if old is None or old.id == new.id:
        return None
    found = await compare_versions(serving, request, new, old, gate)
    if found.worse:
        await run_in_threadpool(record_refusal, found)
        verdict = f"{new.reference} is worse than {old.reference}, so the alias has not moved."
        raise ConflictError(" ".join([verdict, found.finding, *found.warnings[:3]]))
    if gate.dataset_id in new.lineage:
        raise InputError(
            f"{new.reference} learned from the gate's dataset, so doing well there proves nothing. "
            "Name a dataset that it has not seen."
        )
    return found


def checked_against_gate(moved: Alias) -> Alias:
    """Call before the move is committed, since the gate was judged outside its transaction."""
    if moved.previous_version is None:
        warning = "The alias is new, so its gate had no version to compare with."
        return moved.model_copy(update={"warnings": [warning, *moved.warnings]})
    judged = moved.gate.previous_model if moved.gate else None
    if (
        moved.previous_version != moved.version
        and judged != f"{moved.name}@{moved.previous_version}"
    ):
        raise ConflictError("The alias was moved while its gate was judged. Try again.")
    return moved
