"""A pull request as the rules see it, whatever forge it lives on."""

from typing import Literal

from kraftbot.values import Value

Writing = Literal["comment", "inline", "review"]


class Repo(Value):
    forge: str
    id: int
    name: str
    """`owner/repo`. It changes when the repository is renamed; `id` does not."""
    installation: int | None = None

    @property
    def key(self) -> str:
        return f"{self.forge}-{self.id}"

    def item_key(self, number: int) -> str:
        return f"{self.key}-{number}"


class Person(Value):
    login: str
    is_bot: bool = False


class Pull(Value):
    repo: Repo
    number: int
    url: str = ""
    title: str = ""
    body: str = ""
    author: Person
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    labels: tuple[str, ...] = ()
    created_at: float = 0
    updated_at: float = 0

    clone_url: str
    default_branch: str
    base_branch: str
    fetch_ref: str
    """The ref of the base repository that holds the head."""

    head_sha: str
    head_branch: str
    fork_owner: str | None = None
    """Who owns the fork that holds the head: empty if it was deleted, None if it is no fork."""
    push_url: str | None = None
    """Where the head's branch lives, or None if the forge is known to refuse our push."""
    push_obstacle: str = ""
    """Why there is no `push_url`, as a clause: "the fork was deleted"."""
