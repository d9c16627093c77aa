"""The shapes of the team routes' requests and replies."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from app.access.rights import Role
from app.accounts.teams import LONGEST_TYPED_NAME, TeamSummary
from app.api.accounts.schemas import AccountName, Form, Quota

LINKS_TO_HELP = "A writer or manager who takes over the member's links. Otherwise the links end."

TeamName = Annotated[
    str, Field(max_length=LONGEST_TYPED_NAME, description="As for a folder, but ignoring case.")
]


class NewTeam(Form):
    name: TeamName
    quota: Quota | None = None


class TeamChange(Form):
    """What is left out stays as it is."""

    name: TeamName | None = None
    quota: Quota | None = Field(None, description="Null for none.")


class Membership(Form):
    role: Role = Field(description="`manage` is `write`, and may also delete for good.")
    links_to: AccountName | None = Field(None, description=LINKS_TO_HELP)


class Member(BaseModel):
    name: str
    role: Role
    links: int = Field(description="How many links they own in the team.")


class Team(BaseModel):
    id: str
    name: str
    used: int
    quota: int | None
    members: list[Member]

    @classmethod
    def of(cls, team: TeamSummary) -> Self:
        members = [Member(**each._asdict()) for each in team.members]
        return cls.model_validate(team._asdict() | {"id": team.id.hex(), "members": members})


class TeamList(BaseModel):
    items: list[Team]
