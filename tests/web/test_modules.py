"""The modules that turn values into text and back, against Python and a real shell."""

import json
import random
import subprocess

import pytest

from foldwise.diagnostics.formatting import sign
from tests.web.browser import Tab


@pytest.fixture(scope="module")
def run(browser, server):
    """Calls a JavaScript function with the exports of the modules, and one argument."""
    tab = Tab(browser, server).open()
    load = """async () => {
        const names = ["lib/json", "lib/curl", "lib/format", "lib/metrics", "tune/values"];
        names.push("tune/wording");
        const loaded = await Promise.all(names.map((name) => import(`/static/js/${name}.js`)));
        return Object.assign({}, ...loaded);
    }"""
    exports = tab.page.evaluate_handle(load)
    yield exports.evaluate
    assert not tab.faults


def any_value(draw, depth=2):
    text = "".join(draw.choices("ab1.,'\"\\ []{}()$`!\n\x1b\x85\u202e是😀", k=draw.randrange(6)))
    simple = [
        *(None, True, "None", "true", "1", "1.0", "range(1, 3)", text, text),
        *(draw.randrange(-9, 9), float(draw.randrange(-9, 9)), draw.randrange(2**62)),
        draw.random() * 10 ** draw.randrange(-30, 30),
    ]
    if depth and draw.random() < 0.3:
        inner = [any_value(draw, depth - 1) for _ in range(draw.randrange(3))]
        return draw.choice([inner, {f"k{text}": inner}])
    return draw.choice(simple)


def test_any_values_survive_the_grid_editor(run):
    draw = random.Random(0)
    lists = [[any_value(draw) for _ in range(draw.randrange(1, 5))] for _ in range(500)]
    lists += [{"logspace": [-3, 3.0, 7]}, {"randint": [1, 9]}]
    edit = "(m, text) => JSON.stringify(m.parse(text).map(m.writeValues).map(m.readValues))"
    assert repr(json.loads(run(edit, json.dumps(lists)))) == repr(lists)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1, 1.0, 1e2, .5, 2.", [1, 1.0, 100.0, 0.5, 2.0]),
        ("sqrt, 'log2', None, True, null,", ["sqrt", "log2", None, True, None]),
        ("(8,), (8, 4), [2]", [[8], [8, 4], [2]]),
        ("[0.1, 1, 10]", [0.1, 1, 10]),
        ("['l1', None, (8, 4)]", ["l1", None, [8, 4]]),
        ("[[8, 4]]", [[8, 4]]),
        ("(8, 4)", [[8, 4]]),
        ("np.logspace(-3, 3, 7)", {"logspace": [-3, 3, 7]}),
        (" range (1, 31, 2) ", {"range": [1, 31, 2]}),
        ("1e999, [1", ["1e999", "[1"]),
        ("", []),
    ],
)
def test_values_are_read_as_python_users_type_them(run, typed, meant):
    read = run("(m, text) => JSON.stringify(m.readValues(text))", typed)
    assert repr(json.loads(read)) == repr(meant)


def test_a_shell_hands_curl_exactly_the_body(run):
    draw = random.Random(1)
    body = {f"'; echo {at} $(id) \"": any_value(draw) for at in range(300)}
    command = run("(m, text) => m.curl('jobs', m.parse(text))", json.dumps(body))
    assert command.replace("\n", "").isprintable()
    echo = 'curl() { shift 4; printf %s "$1"; }\n'
    sent = subprocess.run(["sh", "-c", echo + command], capture_output=True, check=True).stdout
    assert repr(json.loads(sent)) == repr(body)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("1", "1"),
        ("1.0", "1.0"),
        ("0.30000000000000004", "0.3"),
        ("0.99999999999", "0.99999999999"),
    ],
)
def test_a_float_never_looks_like_an_integer(run, value, text):
    assert run("(m, text) => m.valueText(m.parse(text))", value) == text


@pytest.mark.parametrize("metric", ["r2", "neg_log_loss", "neg_mean_squared_error"])
@pytest.mark.parametrize("score", [-0.0, -0.25, -3.0, -52340.2, -1.5e-7])
def test_scores_have_the_sign_that_the_plots_give_them(run, metric, score):
    text = run("(m, text) => m.scoreText(...m.parse(text))", json.dumps([metric, score]))
    assert float(text.replace(",", "")) == pytest.approx(sign(metric) * score, rel=1e-3)
    assert text != "-0.0000"


def test_messages_use_the_labels_of_the_form_and_leave_the_users_names_alone(run):
    said = "Set order_by to 'order_by', or lower cv.n_splits. param_grid.n_iter_no_change is odd."
    meant = "Set “Time order” to 'order_by', or lower “Splits”. n_iter_no_change is odd."
    assert run("(m, text) => m.inFormWords(text)", said) == meant
