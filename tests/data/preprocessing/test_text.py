"""Free text, compared with scikit-learn's TF-IDF of the training rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.data.cache import cache_dataset
from gfsbench.data.inductive import build_training_graph
from gfsbench.data.load import read_dataset
from gfsbench.data.matrix import to_dense
from gfsbench.data.preprocessing.scaling import Scaler
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from tests.errors import raises_input_error
from tests.tables import NODE_COUNT, RING_EDGES, SUBSET_INDICES, X, Y, read_for_prediction


def create_graph(word_count=20, seed=0):
    words = np.random.default_rng(seed).integers(word_count, size=(NODE_COUNT, 4))
    titles = np.array([" ".join(f"W{word}" for word in row) for row in words], dtype=object)
    titles[SUBSET_INDICES > 0] += " heldout"
    titles[5] = ""
    nodes = pd.DataFrame({"label": Y, "title": titles, "region": np.where(X[:, 0] > 0, "a", "b")})
    nodes["split"] = np.array(["train", "val", "test"])[SUBSET_INDICES]
    return {"nodes": nodes, "edges": RING_EDGES}


def get_text_features(dataset):
    return dataset.features[:, dataset.encoding.text_features]


@pytest.mark.parametrize("word_count", [20, 150])  # dense, and sparse
def test_text_is_fitted_on_training_nodes_and_saved(word_count):
    graph, new_graph = create_graph(word_count), create_graph(word_count, seed=1)
    titles = graph["nodes"]["title"]
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(titles[SUBSET_INDICES == 0])
    dataset = read_dataset(str(cache_dataset(gfsbench.load_dataset(graph))))
    names = [f"title:{term}" for term in vectorizer.get_feature_names_out()]
    assert dataset.feature_names == [*names, "region=a", "region=b"]
    cases = [
        (dataset, titles),
        (build_training_graph(dataset, 0), titles[SUBSET_INDICES == 0]),
        (read_for_prediction(dataset, new_graph), new_graph["nodes"]["title"]),
        (
            read_for_prediction(dataset, gfsbench.load_dataset(new_graph)),
            new_graph["nodes"]["title"],
        ),
    ]
    for actual, texts in cases:
        expected = vectorizer.transform(texts).toarray()
        np.testing.assert_allclose(get_text_features(actual), expected, atol=1e-6)

    encoding = dataset.encoding
    ordinal = to_dense(encoding.convert_to_ordinal(dataset.matrix))
    table = pd.DataFrame(ordinal, columns=encoding.ordinal_names)
    np.testing.assert_array_equal(table[names], get_text_features(dataset))
    assert table["region"].tolist() == (graph["nodes"]["region"] == "b").tolist()
    assert set(Scaler.fit(dataset.matrix, "robust", encoding.text_features).std) == {1}


@pytest.mark.parametrize(("split", "train_fraction"), [(0, 1), (3, 1), (3, 0.5)])
def test_transductive_run_fits_text_on_its_own_training_nodes(split, train_fraction):
    graph = create_graph(word_count=150)
    dataset = gfsbench.load_dataset(gfsbench.load_dataset(graph), split="random")
    values = {"dataset": "g", "model": "gbdt", "epochs": 1, "train_fraction": train_fraction}
    result = fit(
        GraphData(dataset, None),
        make_settings(values),
        split,
        export_fn=lambda model: model.data.dataset,
    )
    titles = graph["nodes"]["title"]
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True)
    expected = vectorizer.fit(titles[dataset.splits[split].train]).transform(titles).toarray()
    np.testing.assert_allclose(get_text_features(result.artifact), expected, atol=1e-6)
    np.testing.assert_array_equal(result.artifact.features[:, -2:], dataset.features[:, -2:])


def test_options_override_the_detection():
    dataset = gfsbench.load_dataset(create_graph(), text="region", categorical="title")
    assert dataset.feature_names[-2:] == ["region:a", "region:b"]
    assert len(gfsbench.load_dataset(create_graph(), max_terms=3).encoding.text_features) == 3
    with raises_input_error("unknown_column", key="text"):
        gfsbench.load_dataset(create_graph(), text="titel")
    with raises_input_error("conflicting_keys"):
        gfsbench.load_dataset(create_graph(), text="title", categorical="title")


def test_prediction_rejects_a_text_column_that_became_empty():
    dataset, graph = gfsbench.load_dataset(create_graph()), create_graph()
    graph["nodes"]["title"] = None
    with raises_input_error("column_all_null"):
        read_for_prediction(dataset, graph)


def test_robust_scaling_only_centres_frequent_term():
    """A word on most nodes has nearly equal nonzero values, so its zeros resemble a heavy tail."""
    values = np.where(np.arange(100) < 70, 0.3 + 1e-4 * np.arange(100), 0).astype(np.float32)
    features = np.column_stack([values, values])
    scaler = Scaler.fit(features, "robust", text_features=np.array([0]))
    assert scaler.asinh.feature_indices.tolist() == [1]
    np.testing.assert_allclose(scaler.transform(features)[:, 0], values - values.mean(), atol=1e-6)
