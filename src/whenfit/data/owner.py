"""The project that a ledger or a store belongs to. It holds no path, so a project can move."""

from pydantic import BaseModel, ConfigDict

DEFAULT_FILE = "whenfit.toml"


class Owner(BaseModel):
    """What is not known is None, and contradicts nothing."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    file: str | None = None
    """The name of the settings file. A project that is given by keywords has none."""
    actual: str | None = None
    positive: str | None = None

    def objection(self, other: "Owner") -> str | None:
        """Why the other is not this project, as the end of a sentence."""
        if other.file and other.file != (self.file or DEFAULT_FILE):
            return f"the project of {self.file}" if self.file else "a project that was run without a settings file"
        if self.actual and other.actual and self.actual.casefold() != other.actual.casefold():
            return f'a project whose outcome is "{self.actual}"'
        if self.positive and other.positive and self.positive != other.positive:
            return f'a project whose positive class is "{self.positive}"'
        return None

    def filled_from(self, other: "Owner | None") -> "Owner":
        return other.model_copy(update=self.model_dump(exclude_none=True)) if other else self
