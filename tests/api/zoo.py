"""Small modules as PyTorch users write them. Each takes rows of 8 numbers."""

import warnings

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune, rnn

import gibbscert

QUICK = {
    "anneal": {"steps": 12, "pilot_steps": 8, "checkpoints": 3},
    "prior": {"variance": 0.3},
    "device": "cpu",
}
X = np.random.default_rng(0).standard_normal((120, 8)).astype(np.float32)
Y = (X[:, :4].sum(1) > 0).astype(int)


def certify(model, x=X, y=Y, **settings):
    return gibbscert.certify(model, x, y, **{**QUICK, **settings})


def train_error(result):
    return result.certificate["methods"]["annealed"]["train"]["zero_one"]


class Around(nn.Module):
    """`function(x, *layers)`."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def used_twice():
    shared = nn.Linear(8, 8)
    return nn.Sequential(shared, nn.Tanh(), shared, nn.Tanh(), nn.Linear(8, 2))


def tied():
    first, second = nn.Linear(8, 8), nn.Linear(8, 8)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), nn.Linear(8, 2))


def frozen_backbone():
    return nn.Sequential(nn.Linear(8, 4).requires_grad_(False), nn.ReLU(), nn.Linear(4, 2))


def padded_transformer():
    def run(x, encoder, head):
        tokens = x.view(-1, 2, 4)
        padding = torch.stack([torch.zeros(len(x), dtype=torch.bool), x[:, 0] > 0], 1)
        return head(encoder(tokens, src_key_padding_mask=padding).mean(1))

    layer = nn.TransformerEncoderLayer(4, 2, 4, dropout=0, batch_first=True)
    return Around(run, nn.TransformerEncoder(layer, 1), nn.Linear(4, 2))


def packed_sequences():
    def run(x, gru, head):
        lengths = 1 + (x[:, 0] > 0).long()
        packed = rnn.pack_padded_sequence(x.view(-1, 2, 4), lengths, True, enforce_sorted=False)
        return head(gru(packed)[1][0])

    return Around(run, nn.GRU(4, 3, batch_first=True), nn.Linear(3, 2))


def legacy_weight_norm():
    with warnings.catch_warnings(action="ignore"):
        return nn.utils.weight_norm(nn.Linear(8, 2))


def pruned():
    return prune.l1_unstructured(nn.Linear(8, 2), "weight", 0.5)


def spectral():
    return nn.Sequential(parametrizations.spectral_norm(nn.Linear(8, 4)), nn.Linear(4, 2))


def orthogonal():
    return nn.Sequential(parametrizations.orthogonal(nn.Linear(8, 4)), nn.Linear(4, 2))


def batch_norm():
    return nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, 2))


MODULES = {
    "a layer used twice": used_twice,
    "tied weights": tied,
    "in place": lambda: nn.Sequential(nn.LeakyReLU(0.5, inplace=True), nn.Linear(8, 2)),
    "one logit": lambda: nn.Linear(8, 1),
    "squeezed": lambda: Around(lambda x, layer: layer(x).squeeze(), nn.Linear(8, 1)),
    "dict": lambda: Around(lambda x, layer: {"hidden": x, "logits": layer(x)}, nn.Linear(8, 2)),
    "tuple": lambda: Around(lambda x, layer: (layer(x), x), nn.Linear(8, 2)),
    "log-probabilities": lambda: nn.Sequential(nn.Linear(8, 2), nn.LogSoftmax(1)),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(4), nn.Tanh(), nn.LazyLinear(2)),
    "DataParallel": lambda: nn.DataParallel(nn.Linear(8, 2)),
    "float64": lambda: nn.Linear(8, 2).double(),
    "bfloat16": lambda: nn.Linear(8, 2).bfloat16(),
    "padding mask": padded_transformer,
    "packed sequences": packed_sequences,
    "weight norm": legacy_weight_norm,
    "spectral norm": spectral,
    "orthogonal": orthogonal,
}
