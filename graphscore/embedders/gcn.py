"""GCN (Kipf and Welling, ICLR 2017)."""

from graphscore.embedders.neural.base import NeuralEmbedder


class GCN(NeuralEmbedder):
    """H′ = ReLU(ÂHW), where Â = D^(−½)(A + I)D^(−½). An epoch costs O(edges × dimension).

    Parameters
    ----------
    **values
        Values of the fields of `NetworkConfig`, such as `objective`, `epochs` and `dropout`.

    Examples
    --------
    >>> GCN(objective="links").learning_rate
    0.01
    """

    name = "gcn"
