"""The layers' equations, stated literally in NumPy on (batch, centers, k, channels) arrays."""

import numpy as np


def gather(values, neighbors):
    return values[np.arange(len(values))[:, None, None], neighbors]


def nearest(points, queries, k):
    distances = np.square(queries[:, :, None] - points[:, None]).sum(axis=3)
    order = np.argsort(distances, axis=2, kind="stable")[:, :, :k]
    return np.take_along_axis(distances, order, axis=2), order


def join(*arrays):
    return np.concatenate(arrays, axis=-1)


def softmax(logits, axis=-1):
    weights = np.exp(logits - logits.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def attend(queries, keys, values, scale):
    return softmax(queries @ keys.swapaxes(-1, -2) * scale) @ values


def leaky(values, slope):
    return np.where(values > 0, values, slope * values)


def interpolate(coarse_points, coarse_features, points):
    distances, sources = nearest(coarse_points, points, 3)
    weights = 1 / np.maximum(distances, 1e-10)[..., None]
    return (gather(coarse_features, sources) * weights).sum(axis=2) / weights.sum(axis=2)


class Literal:
    """Each method takes a built layer, for its weights, and that layer's call arguments."""

    def __init__(self, training):
        self.training = training

    def unit(self, layer, inputs, kernel=None):
        values = inputs @ (layer.kernel.numpy() if kernel is None else kernel)
        if not layer.normalize:
            return leaky(values + layer.bias.numpy(), layer.slope)
        gamma, beta, bias = layer.gamma_beta_bias.numpy()
        values, axes = values + bias, tuple(range(values.ndim - 1))
        mean, variance = (values.mean(axes), values.var(axes)) if self.training else layer.moving_mean_variance.numpy()
        return leaky(gamma * (values - mean) / np.sqrt(variance + 1e-3) + beta, layer.slope)

    def mlp(self, units, values):
        for unit in units:
            values = self.unit(unit, values)
        return values

    def adaptive_sampling(self, layer, points, features, neighbors):
        x = gather(points, neighbors)
        g = join(x, gather(features, neighbors))
        h = join(x - x[:, :, :1], g)
        keys, values = np.split(self.unit(layer.key_value, h), 2, axis=-1)
        attended = attend(self.unit(layer.query, h), keys, values, keys.shape[-1] ** -0.5)
        weights = softmax(self.mlp([layer.hidden, layer.logits], attended), axis=2)
        return (weights[..., :1] * x).sum(axis=2), (weights[..., 1:] * g).sum(axis=2)

    def point_nonlocal(self, layer, center_features, features):
        keys, values = np.split(self.unit(layer.key_value, features), 2, axis=-1)
        queries = self.unit(layer.query, center_features)
        return self.unit(layer.project, attend(queries, keys, values, keys.shape[-1] ** -0.5))

    def contract(self, layer, values, offsets):
        product = values.swapaxes(2, 3) @ self.unit(layer.weight_net, offsets)
        return product.reshape(*product.shape[:2], -1)

    def point_conv(self, layer, points, features, centers, neighbors):
        offsets = gather(points, neighbors) - centers[:, :, None]
        values = self.mlp(layer.mlp, join(offsets, gather(join(points, features), neighbors)))
        return self.unit(layer.project, self.contract(layer, values, offsets))

    def point_net_cell(self, layer, points, features, centers, neighbors):
        offsets = gather(points, neighbors) - centers[:, :, None]
        return self.mlp(layer.mlp, join(offsets, gather(features, neighbors))).max(axis=2)

    def edge_conv(self, layer, features, center_features, neighbors):
        others = gather(features, neighbors)
        own = np.broadcast_to(center_features[:, :, None], others.shape)
        return self.mlp(layer.mlp, join(others - own, own)).max(axis=2)

    def global_pooling(self, layer, points, features):
        return self.mlp(layer.mlp, join(points, features)).max(axis=1)

    def encoder_level(self, layer, points, features):
        neighbors = layer.find_neighbors(points.astype("float32")).numpy()
        g = gather(join(points, features), neighbors)
        if layer.num_shift_neighbors and layer.shift == "learned":
            first = neighbors[:, :, : layer.num_shift_neighbors]
            centers, center_features = self.adaptive_sampling(layer.shifter, points, features, first)
        else:
            center_features = g[:, :, : layer.num_shift_neighbors or 1].mean(axis=2)
            centers = center_features[..., :3]
        total = self.point_nonlocal(layer.nonlocal_cell, center_features, features) if layer.use_nonlocal else 0
        if layer.local_cell != "none":
            total += self.unit(layer.skip, join(g[..., :3] - centers[:, :, None], g).max(axis=2))
        if layer.local_cell == "edge_conv":
            total += self.edge_conv(layer.cell, join(points, features), center_features, neighbors)
        elif layer.local_cell != "none":
            cell = self.point_conv if layer.local_cell == "point_conv" else self.point_net_cell
            total += cell(layer.cell, points, features, centers, neighbors)
        return centers, self.unit(layer.aggregate, total)

    def decoder_level(self, layer, coarse_points, coarse_features, points, features):
        _, neighbors = nearest(points, points, layer.num_neighbors)
        values = gather(join(points, interpolate(coarse_points, coarse_features, points)), neighbors)
        kernel = np.concatenate([layer.project.kernel, layer.feature_kernel.numpy().reshape(-1, layer.widths[0])])
        output = self.unit(layer.project, self.contract(layer, values, values[..., :3] - points[:, :, None]), kernel)
        if layer.use_nonlocal:
            output += self.point_nonlocal(layer.nonlocal_cell, features, coarse_features)
        return self.mlp(layer.mlp, join(output, features))

    def feature_propagation(self, layer, coarse_points, coarse_features, points, features):
        inputs = join(interpolate(coarse_points, coarse_features, points), features)
        output = self.unit(layer.project, inputs, np.concatenate([layer.feature_kernel, layer.project.kernel]))
        if layer.use_nonlocal:
            output += self.point_nonlocal(layer.nonlocal_cell, features, coarse_features)
        return self.mlp(layer.mlp, output)

    def lae_conv(self, layer, points, features):
        neighbors = layer.find_neighbors(points.astype("float32")).numpy()
        offsets, others = gather(points, neighbors) - points[:, :, None], gather(features, neighbors)
        scores = join(offsets, others - features[:, :, None]) @ layer.kernel.numpy() @ layer.score_kernel.numpy()
        weights = softmax(leaky(scores, 0.2), axis=2)
        return self.unit(layer.mlp, (weights * (join(offsets, others) @ layer.kernel.numpy())).sum(axis=2))

    def spatial_attention(self, layer, features):
        queries, memory = self.unit(layer.query, features), self.unit(layer.key_value, features)
        width = queries.shape[-1]
        return features + layer.gain.numpy() * attend(queries, memory[..., :width], memory[..., width:], 1)
