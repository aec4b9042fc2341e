"""`POST /v1/models/{ref}/evaluate`, which can add its result to the track record."""

from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.results.comparison import Outcome
from keynodes.results.evaluation import Evaluation
from keynodes.tables import Cells, Table, parse_json, read_request
from keynodes_service.context import Context
from keynodes_service.datasets.queries import get_summary, load_table
from keynodes_service.models.serving import Serving
from keynodes_service.models.wire import validated
from keynodes_service.monitoring.schemas import EvaluateQuery, EvaluationReply, RecordedOutcome
from keynodes_service.monitoring.track_record import add_outcome
from keynodes_service.predictions.schemas import StoredDataset
from keynodes_service.web.bodies import Body
from keynodes_service.web.budget import Cost, Turn


async def evaluate(
    context: Context, serving: Serving, reference: str, query: EvaluateQuery, request: Request
) -> EvaluationReply:
    scope, receive, limits = request.scope, request.receive, serving.limits
    caller = await context.keyring.admit(scope, "train" if query.record else "predict")
    if not query.record and (query.label or query.variant):
        raise InputError("`label` and `variant` are for the track record: add `record=true`.")
    loaded = await serving.models.get(caller.project, reference)

    def read(turn: Turn) -> tuple[Table | Cells, str | None]:
        data = body.upload(turn).data
        if (stored := _dataset_named_in(data, limits)) is None:
            return read_request(data, query, limits), None
        context.keyring.check(scope, "train")
        with serving.database.read() as connection:
            dataset = get_summary(connection, caller.project, stored.dataset_id)
            turn.expect(Cost.of_stored(dataset.size_bytes))
            return load_table(connection, caller.project, dataset.id), dataset.id

    def work(turn: Turn) -> tuple[Evaluation, Outcome | None, str | None]:
        (table, dataset_id), model = read(turn), loaded.model
        turn.expect(loaded.cost_to_evaluate(table.rows))
        evaluation = model.evaluate(table, check=turn.check)
        if not query.record:
            return evaluation, None, None
        return evaluation, model.outcome(table, variant=query.variant, check=turn.check), dataset_id

    def record(outcome: Outcome) -> RecordedOutcome:
        with serving.database.write() as connection:
            return add_outcome(connection, caller, loaded.version, outcome, query.label, dataset_id)

    with await Body.receive(scope, receive, limits.upload_bytes) as body:
        evaluation, outcome, dataset_id = await serving.budget.run(
            scope, receive, work, body.cost, limits.score_seconds
        )
    recorded = await run_in_threadpool(record, outcome) if outcome else None
    return EvaluationReply(**dict(evaluation), recorded=recorded)


def _dataset_named_in(body: bytes, limits: Limits) -> StoredDataset | None:
    document = None
    if len(body) < 4096:
        with suppress(InputError):  # Then it is some other kind of table.
            document = parse_json(body, limits)
    # A table's column of that name would be a list.
    if isinstance(document, dict) and not isinstance(document.get("dataset_id", []), list):
        return validated(StoredDataset, document)
    return None
