"""The values of the setting `embedding`, which transforms/embedding.py implements."""

from gfsbench.registry.specs import EmbeddingSpec

EMBEDDING_WIDTH = 128
# A pretrained embedding is transductive, because its encoder is not saved.
EMBEDDINGS = {
    "none": EmbeddingSpec(),
    "mlp": EmbeddingSpec(width=EMBEDDING_WIDTH, transductive_only=True),
    "gcn": EmbeddingSpec(width=EMBEDDING_WIDTH, transductive_only=True, uses_graph=True),
}
