"""A folder's activity, and putting the folder back as it was."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from app.api.audit_trail import note
from app.api.mounts import Files, refuse_empty_space
from app.api.preconditions import UNCONDITIONAL, as_id
from app.api.rest.changes import ChangeInfo
from app.api.rest.schemas import FileTime, Id
from app.fs import paths
from app.fs.change_log import Kind
from app.fs.rewind.activity import Burst
from app.fs.rewind.plan import Action, Failure, Plan, Reason, Step
from app.runtime.clock import as_datetime, as_moment

router = APIRouter(prefix="/api/v1", tags=["rewind"], dependencies=[UNCONDITIONAL])

_MOST_LISTED = 1000
_WHY: dict[Reason, str] = {
    "gone": "It was deleted for good, or moved out of your reach.",
    "version_gone": "The version that it had was deleted for good.",
    "locked": "It is open in an app that has locked it.",
    "in_the_way": "Its place is taken, or its folder could not be put back.",
    "was_away": "It has been in another space since, and what was changed in it there stays.",
}


class BurstInfo(BaseModel):
    before: datetime = Field(description="Rewind to this to undo these changes and later ones.")
    ended_at: datetime
    author: str | None = Field(description="Null for a drop link.")
    is_rewind: bool
    counts: dict[Kind, int]
    first: list[ChangeInfo] = Field(description="The first few. Their paths start at the folder.")

    @classmethod
    def of(cls, burst: Burst) -> Self:
        return cls(
            before=as_datetime(burst.began_at - 1),
            ended_at=as_datetime(burst.ended_at),
            author=burst.author,
            is_rewind=burst.is_rewind,
            counts=burst.counts,
            first=[ChangeInfo.of(change) for change in burst.first],
        )


class ActivityList(BaseModel):
    items: list[BurstInfo]
    next_cursor: str | None
    earliest: datetime = Field(description="No rewind goes back further.")


class RewindOrder(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(description='The folder. "" is the whole space.')
    to: FileTime
    dry_run: StrictBool = Field(False, description="Only tell what would change.")
    item_id: Id | None = Field(None, description="412 unless `path` names this folder.")


class StepInfo(BaseModel):
    action: Action
    type: Literal["file", "folder"]
    path: str
    source: str | None = Field(serialization_alias="from", description="Where it was, if moved.")

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(
            action=step.action,
            type="folder" if step.is_folder else "file",
            path=paths.as_text(step.path),
            source=None if step.source is None else paths.as_text(step.source),
        )


class FailureInfo(BaseModel):
    path: str
    reason: Reason
    detail: str

    @classmethod
    def of(cls, failure: Failure) -> Self:
        path, reason = failure
        return cls(path=paths.as_text(path), reason=reason, detail=_WHY[reason])


class RewindResult(BaseModel):
    counts: dict[Action, int]
    items: list[StepInfo] = Field(description=f"The first {_MOST_LISTED}.")
    failed: int = Field(description="How many items could not be put back.")
    failures: list[FailureInfo] = Field(description=f"The first {_MOST_LISTED}.")
    undo_to: datetime | None = Field(description="Rewind to this to undo it. Null for a dry run.")

    @classmethod
    def of(cls, plan: Plan, *, is_done: bool) -> Self:
        counts = Counter(step.action for step in plan.steps)
        return cls(
            counts={action: counts[action] for action in get_args(Action)},
            items=[StepInfo.of(step) for step in plan.steps[:_MOST_LISTED]],
            failed=len(plan.failures),
            failures=[FailureInfo.of(each) for each in plan.failures[:_MOST_LISTED]],
            undo_to=as_datetime(plan.made_at) if is_done else None,
        )


@router.get("/activity")
async def list_activity(
    fs: Files,
    path: str = "",
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")] = None,
) -> ActivityList:
    """The changes under a folder, the latest first, in bursts by one author."""
    folder = paths.parse(path.removesuffix("/"))
    page = await fs.rewind.activity(folder, int(cursor) if cursor else None)
    return ActivityList(
        items=[BurstInfo.of(burst) for burst in page.bursts],
        next_cursor=None if page.before is None else str(page.before),
        earliest=as_datetime(page.earliest),
    )


@router.post("/rewind")
async def rewind(fs: Files, order: RewindOrder, request: Request) -> RewindResult:
    """Put a folder back as it was. What has come since goes to the trash or stays as a version."""
    note(path=order.path)
    if not (folder := paths.parse(order.path.removesuffix("/"))):
        refuse_empty_space(request)
    act = fs.rewind.preview if order.dry_run else fs.rewind.run
    plan = await act(folder, as_moment(order.to), as_id(order.item_id))
    return RewindResult.of(plan, is_done=not order.dry_run)
