import json
from contextlib import closing

import numpy as np
import pytest
from sklearn.datasets import load_iris
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.server import ok
from tests.serving.deployed import FEATURES, deployed

IRIS = load_iris(as_frame=True).data[::10]
MATRIX = {"name": "x", "shape": [1, 4], "datatype": "FP64", "data": [1, 2, 3, 4]}


@pytest.fixture
def triton(server):
    with closing(InferenceServerClient(server.url.removeprefix("http://"))) as client:
        yield client


@pytest.fixture
def iris(server):
    return deployed(server, "target", dataset="iris")


def tensor(name, values, binary=True):
    made = InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def test_health_and_metadata(server, triton):
    model = deployed(server)
    assert triton.is_server_live()
    assert triton.is_server_ready()
    assert triton.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert triton.is_model_ready(model.id, model.id)
    assert not triton.is_model_ready(model.id, "2")
    assert not triton.is_model_ready("nobody")
    about = triton.get_model_metadata(model.id)
    assert [t["datatype"] for t in about["inputs"]] == ["FP64", "FP64", "BYTES", "BYTES", "BOOL"]
    assert about["outputs"] == [
        {"name": "predict", "datatype": "BYTES", "shape": [-1, 1]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 2]},
    ]


@pytest.mark.parametrize("packing", [None, "gzip", "deflate"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_one_matrix_with_tritonclients_defaults(triton, iris, dtype, packing):
    X = IRIS.astype(dtype)
    sent = [tensor("input-0", X.to_numpy())]
    result = triton.infer(iris.id, sent, request_id="7", request_compression_algorithm=packing)
    X = X.astype(float)
    assert result.as_numpy("predict").ravel().tolist() == iris.pipeline.predict(X).tolist()
    shares = iris.pipeline.predict_proba(X)
    np.testing.assert_allclose(result.as_numpy("predict_proba"), shares, 0, 1e-9)
    assert [result.get_response()[key] for key in ("id", "model_version")] == ["7", iris.id]


@pytest.mark.parametrize("binary", [True, False])
def test_one_tensor_for_each_column(server, triton, binary):
    model = deployed(server)
    X = FEATURES.fillna({"zip": ""}).assign(region="Österreich")
    sent = [tensor(name, X[[name]].to_numpy(), binary) for name in X.columns[::-1]]
    result = triton.infer(model.id, sent, "1", [InferRequestedOutput("predict", binary)])
    labels = [text.decode() if binary else text for text in result.as_numpy("predict").ravel()]
    assert labels == model.pipeline.predict(X).tolist()
    assert result.as_numpy("predict_proba") is None
    assert "Österreich" in json.loads(result.get_response()["parameters"]["warnings"])[0]["message"]


def test_tritonclient_reads_errors(triton, iris):
    with pytest.raises(InferenceServerException, match=r"\[400\].*\[rows, 4\]"):
        triton.infer(iris.id, [tensor("x", np.ones((2, 3)))])


@pytest.mark.parametrize(
    ("inputs", "headers", "said"),
    [
        ([MATRIX | {"shape": [10**12, 4]}], {}, "do not fill"),
        ([MATRIX | {"shape": [10**12, 0], "data": []}], {}, "[rows, 4]"),
        ([MATRIX | {"parameters": {"binary_data_size": 10**30}}], {}, "binary_data_size"),
        ([MATRIX, MATRIX], {}, "once"),
        ([MATRIX, MATRIX | {"name": "y"}], {}, "one column"),
        ([MATRIX | {"datatype": "FP128"}], {}, "datatype"),
        ([MATRIX], {"Inference-Header-Content-Length": "9999"}, "number of bytes"),
        ([MATRIX], {"Content-Encoding": "gzip"}, "not packed"),
    ],
)
def test_bad_tensors_are_refused(server, iris, inputs, headers, said):
    url = f"/v2/models/{iris.id}/infer"
    assert said in ok(server.http.post(url, json={"inputs": inputs}, headers=headers), 400)["error"]
