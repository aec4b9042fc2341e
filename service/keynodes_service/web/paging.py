"""Lists, a page at a time. A cursor is the last item's sort key, so deep pages stay quick."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Select

from keynodes.schema import Schema
from keynodes_service.store.tables import AnyRow


class Page[Item](Schema):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


def page_of[Item](
    rows: Sequence[AnyRow], limit: int, key: str, item: Callable[[AnyRow], Item]
) -> Page[Item]:
    """The page for `rows`, which were selected with a limit of one more than `limit`."""
    cursor = str(getattr(rows[limit - 1], key)) if len(rows) > limit else None
    return Page(items=[item(row) for row in rows[:limit]], next_cursor=cursor)


def newest_first[Item](
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    number: ColumnElement[int],
    *,
    limit: int,
    cursor: str | None,
    item: Callable[[AnyRow], Item],
) -> Page[Item]:
    if cursor:
        query = query.where(number < int(cursor))
    rows = connection.execute(query.order_by(number.desc()).limit(limit + 1)).all()
    return page_of(rows, limit, str(number.key), item)
