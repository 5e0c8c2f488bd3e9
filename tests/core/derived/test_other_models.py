"""A model is used as its own files say, and its cosines are put on the default's scale."""

import json

import numpy as np
import pytest

from tests.core.derived.test_meaning import BILLED, CHARGED, IDEMPOTENCY, SOLVED
from tests.tools.calls import solve, told
from thoughtline.core.derived import model, recipe, scale
from thoughtline.core.derived.recipe import POOLING, PROMPTS, Recipe

FLAGS = dict.fromkeys(["pooling_mode_cls_token", "pooling_mode_mean_tokens"], False)


@pytest.fixture
def configured(model_files, tmp_path):
    """Makes a folder with the default model's network and the given configuration."""

    def configure(files):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (folder / POOLING).parent.mkdir(parents=True)
        (folder / "model.onnx").symlink_to(model_files.weights)
        (folder / "tokenizer.json").symlink_to(model_files.tokenizer)
        for name, content in files.items():
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return folder

    return configure


@pytest.fixture(scope="module")
def default(model_files):
    return model.Model(model_files)


def load(folder):
    return model.Model(model.find(str(folder), download=False))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, Recipe()),
        ({POOLING: FLAGS, PROMPTS: {"__version__": {"pytorch": "1.8.1"}}}, Recipe()),
        ({POOLING: FLAGS | {"pooling_mode_mean_tokens": True}}, Recipe()),
        ({POOLING: FLAGS | {"pooling_mode_lasttoken": True}}, Recipe("lasttoken")),
        (
            {POOLING: FLAGS | {"pooling_mode_cls_token": True, "include_prompt": False}},
            Recipe("cls", pools_prefix=False),
        ),
        ({POOLING: '\ufeff{"embedding_dimension": 384, "pooling_mode": "max"}'}, Recipe("max")),
        (
            {PROMPTS: {"prompts": {"query": "q: ", "document": "", "passage": "p: "}}},
            Recipe(query_prefix="q: ", document_prefix="p: "),
        ),
        (
            {PROMPTS: {"prompts": {"any": "a: ", "query": "q: "}, "default_prompt_name": "any"}},
            Recipe(query_prefix="q: ", document_prefix="a: "),
        ),
    ],
)
def test_each_form_of_configuration_is_read(configured, files, expected):
    assert recipe.read(configured(files)) == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, "pools by cls and mean"),
        ({POOLING: {"pooling_mode_weightedmean_tokens": True}}, "pools by weightedmean"),
        ({POOLING: '{"pooling_mode'}, "1_Pooling/config.json is not valid"),
        ({PROMPTS: {"prompts": ["query"]}}, "config_sentence_transformers.json is not valid"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused(configured, files, cause):
    with pytest.raises(ValueError, match=cause):
        load(configured(files))


def test_prefixes_and_pooling_change_the_vectors_and_their_fingerprint(configured, default):
    prompts = {PROMPTS: {"prompts": {"query": "query: ", "document": "passage: "}}}
    prefixed = load(configured(prompts))
    assert np.array_equal(prefixed.embed_query(BILLED), default.embed(f"query: {BILLED}"))
    assert np.array_equal(prefixed.embed(BILLED), default.embed(f"passage: {BILLED}"))

    others = [
        load(configured(prompts | {POOLING: pooling}))
        for pooling in ({"pooling_mode": "cls"}, {"include_prompt": False})
    ]
    assert all(0.3 < each.embed(BILLED) @ prefixed.embed(BILLED) < 0.999 for each in others)
    assert len({each.fingerprint for each in (default, prefixed, *others)}) == 4


def test_the_default_keeps_its_cosines_and_its_stored_vectors(configured, default):
    cosine = default.embed(BILLED) @ default.embed(CHARGED)
    assert default.similarity(BILLED, CHARGED) == cosine
    assert default.fingerprint == load(configured({})).fingerprint == "afdb6f1a0e45b715"
    measured = scale.measure(default.embed_query, default.embed)
    assert measured.of_cosine(cosine) == pytest.approx(cosine, abs=0.02)


@pytest.mark.parametrize("weight", [1, 3, 20])
def test_a_common_component_changes_no_similarity_even_when_packed(default, weight):
    def embed(said):
        return model.unit(np.append(default.embed(said), weight))

    mapped = scale.measure(embed, embed)
    query, offset = mapped.of_packed(embed(BILLED))
    for problem, _, _ in SOLVED:
        packed = np.frombuffer(mapped.pack(embed(problem)), np.int8)
        expected = pytest.approx(default.similarity(BILLED, problem), abs=0.02)
        assert mapped.of_cosine(embed(BILLED) @ embed(problem)) == expected
        assert packed @ query + offset == expected


@pytest.mark.slow
def test_recall_keeps_quiet_with_a_model_to_which_all_texts_are_close(
    configured, sqlite, start_server
):
    folder = configured({POOLING: {"pooling_mode": "cls"}})
    unrelated, loaded = "The user wants a printable calendar of holidays.", load(folder)
    assert loaded.embed(unrelated) @ loaded.embed(CHARGED) > 0.5
    server = start_server(sqlite.create(), embedding_model=folder)
    ana = server.team().join("ana")
    session = solve(ana, CHARGED, IDEMPOTENCY)
    server.wait_for_vectors()

    assert told(ana.call("recall", query=BILLED)) == [session]
    assert told(ana.call("recall", query=unrelated)) == []
