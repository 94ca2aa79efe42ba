from types import SimpleNamespace

from foldwise.serving.inputs import InputValidator


class Unsearchable(frozenset):
    """Known categories that may be looked up, but not gone through, once they are `closed`."""

    closed = False

    def __iter__(self):
        assert not self.closed
        return super().__iter__()


def test_an_unseen_category_is_respelt_or_reported_without_a_search_of_the_known_ones():
    known = Unsearchable(["north", "South", "Twin", "TWIN", None])
    validator = InputValidator(SimpleNamespace(columns=[]), {"area": known}, imputes=True)
    known.closed = True
    values, unseen = {"area": ["NORTH", "south", "twin", "west", None, "north"]}, {}
    validator.check(values, unseen)
    assert values == {"area": ["north", "South", "twin", "west", None, "north"]}
    assert unseen == {("unseen_category", "area"): {"twin", "west"}}
