"""The base of every model, and the version of the JSON that the tool prints and stores."""

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 1


class Frozen(BaseModel):
    # Deferred building keeps start-up short: most commands use few of the models.
    model_config = ConfigDict(frozen=True, defer_build=True)
