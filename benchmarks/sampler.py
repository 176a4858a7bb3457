"""CPU time to a given error in log Z: the linear sampler against BlackJAX.

The target is exp(-lam * risk) N(0, I), for the 0-1 risk of a linear classifier on
standardised features and an intercept, at lam = n / 2. Our times include the pilot run.
Neither side is charged for compilation.
"""

import os

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import cpu_seconds, load, make_parser, print_row
from skpacbayes import GibbsLinearClassifier

# For each data set: BlackJAX's particles and moves, and its number of runs.
PEER_EFFORT = {"ionosphere": (1000, 100, 30), "spambase": (500, 200, 5)}
# Our particles, with one move for each weight at each temperature.
EFFORTS = [32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048]
# Particles, and moves for each weight.
REFERENCE_EFFORT = {"ionosphere": (8192, 3), "spambase": (1024, 3)}
N_REFERENCE_RUNS = 3
N_RUNS = 30


def standardised(folder, name):
    X, y = load(folder, "classification", name)
    X = X[:, np.ptp(X, axis=0) > 0]
    return (X - X.mean(axis=0)) / X.std(axis=0), y == y.max()


def our_sampler(X, y, n_particles, n_sweeps):
    """On standardised features, the data-free prior is exactly N(0, I)."""

    def log_partition(seed):
        model = GibbsLinearClassifier(
            lam=len(y) / 2,
            prior_fraction=0,
            n_particles=n_particles,
            n_moves=n_sweeps * (X.shape[1] + 1),
            random_state=seed,
        )
        return model.fit(X, y).path_["log_partition"][-1]

    return log_partition


def blackjax_sampler(X, y, n_particles, n_moves):
    """Adaptive tempering, with a random walk that is tuned to the particles."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    import blackjax
    import jax
    import jax.numpy as jnp

    signed = np.column_stack([X, np.ones(len(y))]) * (2 * y - 1)[:, None]
    signed = jnp.asarray(signed, jnp.float32)
    walk = blackjax.mcmc.random_walk.build_additive_step()

    def move(key, state, log_density, root):
        def step(key, position):
            return root @ jax.random.normal(key, position.shape)

        return walk(key, state, log_density, step)

    @jax.jit
    def temper(key, state, scale):
        root = scale * jnp.linalg.cholesky(jnp.cov(state.particles.T))
        sampler = blackjax.adaptive_tempered_smc(
            lambda theta: -jnp.sum(theta**2) / 2,
            lambda theta: -jnp.sum(signed @ theta <= 0, dtype=jnp.float32) / 2,
            move,
            blackjax.mcmc.random_walk.init,
            {"root": root[None]},
            blackjax.smc.resampling.systematic,
            target_ess=0.8,
            num_mcmc_steps=n_moves,
        )
        state, info = sampler.step(key, state)
        acceptance = info.update_info.acceptance_rate.mean()
        return state, info.log_likelihood_increment, scale * jnp.exp(acceptance - 0.25)

    def log_partition(seed):
        key, start = jax.random.split(jax.random.key(seed))
        particles = jax.random.normal(start, (n_particles, signed.shape[1]))
        state = blackjax.smc.tempered.init(particles)
        total, scale = 0.0, jnp.float32(2.38 / signed.shape[1] ** 0.5)
        while state.tempering_param < 1:
            key, step_key = jax.random.split(key)
            state, increment, scale = temper(step_key, state, scale)
            total += float(increment)
            if seed < 0:  # only to compile
                return total
        return total

    return log_partition


def measure(sampler, seeds):
    """Return the estimates of log Z, and the mean CPU time of one."""
    estimates, seconds = zip(*(cpu_seconds(sampler, s) for s in seeds), strict=True)
    return np.array(estimates), float(np.mean(seconds))


def compare(folder, name, seed):
    X, y = standardised(folder, name)
    our_sampler(X, y, 2, 1)(seed)
    seeds = range(seed + 1000, seed + 1000 + N_REFERENCE_RUNS)
    long_runs, _ = measure(our_sampler(X, y, *REFERENCE_EFFORT[name]), seeds)
    reference = long_runs.mean()
    print(f"\n{name}: long runs give log Z = {np.round(long_runs, 2)}")
    print_row("sampler", "particles", "moves", "bias", "rmse", "seconds")

    def report(label, n_particles, n_moves, sampler, n_runs):
        estimates, seconds = measure(sampler, range(seed, seed + n_runs))
        errors = estimates - reference
        rmse = float(np.sqrt(np.mean(errors**2)))
        print_row(label, n_particles, n_moves, float(errors.mean()), rmse, seconds)
        return rmse, seconds

    *effort, n_runs = PEER_EFFORT[name]
    peer = blackjax_sampler(X, y, *effort)
    peer(-1)
    peer_rmse, peer_seconds = report("BlackJAX", *effort, peer, n_runs)
    for n_particles in EFFORTS:
        sampler, n_moves = our_sampler(X, y, n_particles, 1), X.shape[1] + 1
        rmse, seconds = report("skpacbayes", n_particles, n_moves, sampler, N_RUNS)
        if rmse <= peer_rmse:
            print(f"as accurate, {peer_seconds / seconds:.1f} times as fast")
            return
    print("none of our efforts was as accurate")


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(PEER_EFFORT))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.sets:
            compare(options.data, name, options.seed)


if __name__ == "__main__":
    main()
