"""Finding jobs and models by name, target and tag."""

import pytest

from foldwise.schemas.names import ListFilters
from foldwise.store import jobs, models
from tests.store.records import add_job, claimed, succeed

NAMED = {"name": "Größe 'a'", "tags": {"équipe a.b": 'x:"y"\\', "0": "1", "run": ""}}


@pytest.mark.parametrize(
    ("filters", "total"),
    [
        ({"name": NAMED["name"]}, 1),
        ({"name": "Größe"}, 0),
        ({"target": "other"}, 0),
        ({"tag": ['équipe a.b:x:"y"\\', "0:1", "run:"]}, 1),
        ({"tag": ["0"]}, 1),
        ({"tag": ["0:1", "run:2"]}, 0),
        ({"tag": ["absent"]}, 0),
    ],
)
def test_filters_are_exact_and_all_apply(db, filters, total):
    plain = succeed(db, claimed(db))
    spec = plain.spec.changed(**NAMED)
    models.add(db, plain.model_copy(update={"id": "named", "spec": spec}), {})
    jobs.add(db, add_job(db).model_copy(update={"id": "named", "spec": spec}), None, "", 9)
    filters = ListFilters(**{"name": None, "target": spec.target, "tag": []} | filters)
    for page in (models.page(db, 9, 0, filters), jobs.page(db, 9, 0, None, None, filters=filters)):
        assert (page.total, [item.id for item in page.items]) == (total, ["named"] * total)
