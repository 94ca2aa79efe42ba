"""API keys."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

Role = Literal["admin", "predict"]


class Key(BaseModel):
    """What is known of a key. The key itself is not kept."""

    id: str
    name: str
    role: Role
    created_at: datetime
