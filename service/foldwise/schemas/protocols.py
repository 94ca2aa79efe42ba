"""The shapes of MLflow's scoring protocol and of the Open Inference Protocol.

Their clients may send fields that mean nothing here, so unknown ones are ignored.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from foldwise.schemas.common import Label, Notice
from foldwise.schemas.lazy_list import OR_LAZY, Paths

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]


class SplitFrame(BaseModel):
    """pandas' `split` orientation."""

    columns: list[str | int] | None = None
    data: Annotated[list[Any], OR_LAZY]


class Invocation(BaseModel):
    """Exactly one of MLflow's four ways to write rows."""

    row_paths: ClassVar[Paths] = frozenset(
        {("dataframe_split", "data"), ("dataframe_records",)}
        | {(name, *column) for name in ("instances", "inputs") for column in ((), ("*",))}
    )

    dataframe_split: SplitFrame | None = None
    dataframe_records: Annotated[list[Any], OR_LAZY] | None = None
    instances: Annotated[list[Any] | dict[str, Any], OR_LAZY] | None = None
    inputs: Annotated[list[Any] | dict[str, Any], OR_LAZY] | None = None


class InvocationReply(BaseModel):
    """MLflow's reply, which may carry further fields."""

    model_id: str
    predictions: list[Label | None]
    warnings: list[Notice]


class MlflowError(BaseModel):
    """An error as MLflow writes it."""

    error_code: str
    message: str


class InputParameters(BaseModel):
    """The options of one input tensor."""

    binary_data_size: NonNegativeInt | None = None


class InputTensor(BaseModel):
    """All the rows as one matrix, or the column of this name."""

    name: str
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2)
    datatype: Datatype
    data: Annotated[list[Any], OR_LAZY] | None = Field(
        None, description="Row after row, flat or nested."
    )
    parameters: InputParameters | None = None


class OutputParameters(BaseModel):
    """The options of one requested output."""

    binary_data: bool | None = None
    classification: int = Field(0, description="Triton's extension, which is refused.")

    @field_validator("classification")
    @classmethod
    def _refuse_classification(cls, count: int) -> int:
        if count:
            raise ValueError(
                "This server lacks Triton's classification extension. Leave out class_count, "
                "and ask for predict_proba."
            )
        return count


class RequestedOutput(BaseModel):
    """One output, by name."""

    name: Literal["predict", "predict_proba"]
    parameters: OutputParameters | None = None


class InferParameters(BaseModel):
    """The options of a whole inference request."""

    binary_data_output: bool = False


class InferRequest(BaseModel):
    """Rows as tensors. With no `outputs`, all that the model has are sent."""

    row_paths: ClassVar[Paths] = frozenset({("inputs", "*", "data")})

    id: str | None = None
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = Field(None, max_length=2)
    parameters: InferParameters | None = None


class TensorMetadata(BaseModel):
    """A tensor's name and form. -1 is the number of rows."""

    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    """One output. `data` is left out where the tensor follows the JSON as bytes."""

    data: list[Label | None] | None = None
    parameters: InputParameters | None = None


class InferReply(BaseModel):
    """The output tensors. `model_version` is the id of the model that answered."""

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]
    parameters: dict[str, str] | None = Field(None, description="Any `warnings`, as JSON text.")


class ModelMetadata(BaseModel):
    """A model's tensors."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    """This server, and the protocol's extensions that it has."""

    name: str
    version: str
    extensions: list[str]


class Live(BaseModel):
    """The server is running."""

    live: bool = True


class Ready(BaseModel):
    """The server takes requests."""

    ready: bool = True


class ModelReady(Ready):
    """A model is loaded."""

    name: str


class InferError(BaseModel):
    """An error as the Open Inference Protocol writes it."""

    error: str
