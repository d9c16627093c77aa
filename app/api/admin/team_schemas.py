"""The shapes of the team routes' requests and replies."""

from typing import Annotated

from pydantic import BaseModel, Field

from app.access.rights import Role
from app.api.accounts.schemas import Form, Quota

HEIR = "Another writer, who takes over the member's links in the team. Otherwise they end."

TeamName = Annotated[str, Field(max_length=4096, description="As for a folder, but ignoring case.")]


class NewTeam(Form):
    name: TeamName
    quota: Quota | None = None


class TeamChange(Form):
    """What is left out stays as it is."""

    name: TeamName | None = None
    quota: Quota | None = Field(None, description="Null for none.")


class Membership(Form):
    role: Role
    links_to: str | None = Field(None, max_length=256, description=HEIR)


class Member(BaseModel):
    name: str
    role: Role
    links: int = Field(description="How many links they have made in the team.")


class Team(BaseModel):
    id: str
    name: str
    used: int
    quota: int | None
    members: list[Member]


class TeamList(BaseModel):
    items: list[Team]
