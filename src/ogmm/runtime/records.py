"""The base of all settings, recipes and file metadata."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ogmm.runtime.errors import OGMMError, listing


class Record(BaseModel):
    """Immutable, validated data in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, data: object, source: object) -> Self:
        """Validate `data`, naming `source` and each bad key in the error."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                key = ".".join(str(part) for part in problem["loc"])
                if problem["type"] != "extra_forbidden":
                    problems.append(f"{key}: {problem['msg']}" if key else problem["msg"])
                elif len(problem["loc"]) == 1 and cls.model_fields:
                    known = (field.alias or name for name, field in cls.model_fields.items())
                    problems.append(f"unknown key {key!r} (known: {listing(known, most=30)})")
                else:
                    problems.append(f"unknown key {key!r}")
            raise OGMMError(f"{source}: {listing(problems, most=3)}") from error

    def updated(self, changes: Mapping[str, object], source: object) -> Self:
        """A validated copy with `changes`, whose keys may be dotted, as in `synthesis.steps`."""
        data = self.model_dump()
        _update(data, changes)
        return self.parse(data, source)


def _update(data: dict[str, object], changes: Mapping[str, object]) -> None:
    for path, change in changes.items():
        key, _, rest = str(path).partition(".")
        value, current = {rest: change} if rest else change, data.get(key)
        if isinstance(value, Mapping) and isinstance(current, dict):
            _update(current, value)
        else:
            data[key] = value
