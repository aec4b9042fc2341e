"""The client's calls on keys and projects."""

from collections.abc import Iterator
from typing import cast

from keynodes_client import replies
from keynodes_client.session import Session, id_of, path_of
from keynodes_client.tables import dumps


class ProjectCalls(Session):
    def me(self) -> replies.Me:
        """This key's role and project, and what the project may use."""
        return cast(replies.Me, self._connection.json("GET", "/v1/me"))

    def audit(
        self, *, action: str | None = None, subject: str | None = None, key_id: str | None = None
    ) -> Iterator[replies.AuditEvent]:
        """Which key made, moved, cancelled or deleted what. Newest first."""
        return self._pages("/v1/audit", action=action, subject=subject, key_id=key_id)

    def create_key(self, name: str, role: replies.Role, project: str = "default") -> replies.NewKey:
        """The key itself is in this reply alone. This call and those below need an admin key."""
        body = dumps({"name": name, "role": role, "project": project})
        return cast(replies.NewKey, self._connection.json("POST", "/v1/keys", body=body))

    def keys(self) -> Iterator[replies.Key]:
        return self._pages("/v1/keys")

    def revoke_key(self, key: str | replies.Key) -> None:
        self._connection.send("DELETE", path_of("keys", id_of(key)))

    def projects(self) -> Iterator[replies.Project]:
        return self._pages("/v1/projects")

    def set_limits(self, project: str, **limits: int) -> replies.Project:
        """`storage_bytes`, `queued_jobs`, `requests_per_second`. One left out is the operator's."""
        path = path_of("projects", project, "limits")
        reply = self._connection.json("PUT", path, body=dumps(limits), repeatable=True)
        return cast(replies.Project, reply)
