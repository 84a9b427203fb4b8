"""What a user can do today. Each function returns a step that scores some scenarios, and how many."""

import numpy as np

LANES = 2048


def _original(problem):
    cov = problem.block_cov
    gain = np.linalg.solve(cov[:5, :5], cov[:5, 5:]).T
    return gain @ problem.surprise, cov[5:, 5:] - gain @ cov[:5, 5:]


def _batched_kl(problem):
    """Gaussian elimination by hand, with scenarios along the last axis. Only the lower triangle is used."""
    mean, cov = _original(problem)
    root, point = np.linalg.cholesky(cov), np.r_[problem.surprise, mean][:, None]
    constant = 3 + np.linalg.slogdet(cov)[1]

    def kl(shift, matrix):
        miss, columns, twice = point - shift + np.zeros(LANES), np.repeat(root[:, :, None], LANES, axis=2), -constant
        for p in range(8):
            ratios = matrix[p + 1 :, p] / matrix[p, p]
            if p >= 5:
                squares = miss[p] ** 2 + np.einsum("ij,ij->j", columns[p - 5], columns[p - 5])
                twice = twice + squares / matrix[p, p] + np.log(matrix[p, p])
                columns[p - 4 :] -= ratios[:, None] * columns[p - 5]
            miss[p + 1 :] -= ratios * miss[p]
            for row, ratio in enumerate(ratios, p + 1):
                matrix[row, p + 1 : row + 1] -= ratio * matrix[p + 1 : row + 1, p]
        return twice / 2

    return kl


def _an_arc(problem):
    return next((i, j) for i in problem.block for j in np.flatnonzero(problem.coef[i]))


def numpy_sweep(problem):
    (child, parent), kl, deltas = _an_arc(problem), _batched_kl(problem), np.linspace(-0.2, 0.2, LANES)

    (rows, columns), matrix = np.tril_indices(8), np.zeros((8, 8, LANES))
    effect, shared = problem.total[problem.block, child], problem.cov[problem.block, parent]
    linear, square = np.outer(effect, shared) + np.outer(shared, effect), np.outer(effect, effect)
    polynomial = np.stack([problem.block_cov, linear, square * problem.cov[parent, parent]], axis=-1)[rows, columns]

    def step():
        matrix[rows, columns] = polynomial @ np.stack([np.ones(LANES), deltas, deltas * deltas])
        return kl(0.0, matrix)

    return step, LANES


def numpy_joint_noise(problem):
    kl, generator, cells = _batched_kl(problem), np.random.Generator(np.random.SFC64(0)), np.tril_indices(8)
    matrix = np.zeros((8, 8, LANES))

    def step():
        noise = generator.standard_normal((44, LANES))
        noise *= 1e-3
        matrix[cells] = noise[8:] + problem.block_cov[cells][:, None]
        with np.errstate(invalid="ignore"):
            return kl(noise[:8], matrix)

    return step, LANES


def _stacked_kl(mean, cov, other_mean, other):
    shift = other_mean - mean
    solved = np.linalg.solve(other, np.concatenate([np.broadcast_to(cov, other.shape), shift[..., None]], axis=-1))
    trace, distance = np.trace(solved[..., :3], axis1=-2, axis2=-1), (shift * solved[..., 3]).sum(-1)
    return (np.linalg.slogdet(other)[1] - np.linalg.slogdet(cov)[1] + trace + distance - 3) / 2


def linalg_conditional_noise(problem, count=256):
    """Stacked LAPACK on the query's ancestors only, solving for just the eight rows that it needs."""
    nodes, generator = problem.ancestors, np.random.Generator(np.random.SFC64(0))
    coef, size, original = problem.coef[np.ix_(nodes, nodes)], len(nodes), _original(problem)
    rows, (children, parents) = np.eye(size)[:, np.searchsorted(nodes, problem.block)], np.nonzero(coef)

    def step():
        noise = 0.05 * generator.standard_normal((count, 2 * size + len(children)))
        system = np.tile(np.eye(size), (count, 1, 1))
        system[:, parents, children] = -coef[children, parents] * (1 + noise[:, 2 * size :])
        total = np.linalg.solve(system, rows)
        shift = np.einsum("nij,ni->nj", total, problem.intercept[nodes] * noise[:, :size])
        cov = (total * (problem.resid[nodes] * (1 + noise[:, size : 2 * size]))[..., None]).mT @ total
        gain = np.linalg.solve(cov[:, :5, :5], cov[:, :5, 5:]).mT
        mean = shift[:, 5:] + np.einsum("nij,nj->ni", gain, problem.surprise - shift[:, :5])
        return _stacked_kl(*original, mean, cov[:, 5:, 5:] - gain @ cov[:, :5, 5:])

    return step, count


def pgmpy_sweep(problem):
    """Set one coefficient, have pgmpy rebuild the joint distribution, and condition it."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    names, model, (child, parent) = problem.names, LinearGaussianBayesianNetwork(), _an_arc(problem)
    model.add_nodes_from(names)
    for i, name in enumerate(names):
        own = np.flatnonzero(problem.coef[i])
        model.add_edges_from((names[j], name) for j in own)
        beta = [problem.intercept[i], *problem.coef[i, own]]
        model.add_cpds(LinearGaussianCPD(name, beta, np.sqrt(problem.resid[i]), [names[j] for j in own]))
    import networkx

    order = list(networkx.topological_sort(model))
    block, cpd, original = (
        [order.index(name) for name in problem.labels],
        model.get_cpds(names[child]),
        _original(problem),
    )

    def step():
        cpd.beta[1 + cpd.evidence.index(names[parent])] += 1e-6
        mean, cov = model.to_joint_gaussian()
        shift, cov = mean[block] - problem.mean[problem.block], cov[np.ix_(block, block)]
        gain = np.linalg.solve(cov[:5, :5], cov[:5, 5:]).T
        return _stacked_kl(
            *original, shift[5:] + gain @ (problem.surprise - shift[:5]), cov[5:, 5:] - gain @ cov[:5, 5:]
        )

    return step, 1
