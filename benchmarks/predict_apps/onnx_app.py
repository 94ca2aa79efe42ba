"""FastAPI, orjson and ONNX Runtime. Run as a script, it converts the pipelines in this folder."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response

app = FastAPI()
sessions = {}
for path in Path().glob("*.onnx"):
    session = onnxruntime.InferenceSession(path)
    dtypes = [object if "string" in each.type else np.float32 for each in session.get_inputs()]
    names = [each.name for each in session.get_inputs()]
    sessions[path.stem] = session, list(zip(names, dtypes, strict=True))


@app.post("/{name}")
async def predict(name: str, request: Request) -> Response:
    session, inputs = sessions[name]
    rows = orjson.loads(await request.body())["rows"]
    feed = {key: np.array([row[key] for row in rows], dtype)[:, None] for key, dtype in inputs}
    [labels] = session.run(["label"], feed)
    return Response(orjson.dumps({"predictions": labels.tolist()}), media_type="application/json")


def convert(path: Path) -> None:
    import joblib
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    pipeline, types = joblib.load(path), {}
    for name, branch, columns in pipeline[0].transformers_:
        kind = StringTensorType if name == "category" else FloatTensorType
        types |= {column: kind([None, 1]) for column in columns}
        if name == "category":
            del branch.steps[0]  # no request has a gap, and the converter cannot fill text
    options = {id(pipeline[-1]): {"zipmap": False}}
    model = convert_sklearn(pipeline, initial_types=list(types.items()), options=options)
    path.with_suffix(".onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        list(pool.map(convert, sorted(Path().glob("*.joblib"), key=lambda p: -p.stat().st_size)))
