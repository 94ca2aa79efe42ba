"""`Client`: every operation of a Foldwise server, as a method."""

from foldwise.client.models import ModelMethods
from foldwise.client.predicting import PredictMethods
from foldwise.client.results import ResultMethods


class Client(PredictMethods, ModelMethods, ResultMethods):
    """A connection to a Foldwise server. Use it in a `with` block, or call `close`.

    Replies are the pydantic models in `foldwise.schemas`. A method that lists things takes `limit`
    and `offset`, and returns a `Page` of `items` with their `total`. Any method may raise one of
    `foldwise.errors` with the server's message, such as `NotFound` for an unknown id or name, or
    `Unavailable` if the server cannot be reached.

    Parameters
    ----------
    url : str, optional
        The server's address. The default is FOLDWISE_URL, or else http://127.0.0.1:8000.
    api_key : str, optional
        The default is FOLDWISE_API_KEY.
    retry_seconds : float, default=120
        How long to repeat a request while the server is busy or restarting.
    transport : httpx2.BaseTransport, optional
        Sends the requests, for example through a proxy or with a private certificate.

    Examples
    --------
    >>> with Client() as client:
    ...     job = client.tune("iris", target="target", estimator="SVC", param_grid={"C": [1, 10]})
    ...     labels = client.predict(job.model_id, [[6.0, 2.8, 4.4, 1.3]]).predictions
    """
