"""The base of all settings, recipes and file metadata."""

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
