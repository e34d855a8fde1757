"""List the assumptions that certificates rest on. An identifier never changes, but its sentence may
be reworded."""

SENTENCES = {
    # Assumptions about the rows, the prior and the network
    "independent_rows": (
        "The training rows are drawn independently from the distribution that the network will "
        "meet."
    ),
    "independent_groups": (
        "The groups of {group!r} are drawn independently from the distribution of the groups that "
        "the network will meet. The error is that on a random row of a new group."
    ),
    "ideal_arithmetic": (
        "Floating-point arithmetic and pseudo-random numbers behave as real and random ones."
    ),
    "settings_fixed": (
        "Settings, seed and δ were fixed beforehand, or chosen from a list that was fixed before "
        "the first run on these rows, and whose length is given as `candidates`."
    ),
    "defaults_fixed": (
        "gibbscert's defaults count as fixed in advance. They were tuned on its built-in data sets "
        "(MNIST, Fashion-MNIST and digits) and on the public tables penguins, German credit, "
        "phoneme, mammography, breast cancer and SMS spam, and a bound on one of those is not "
        "corrected for that tuning."
    ),
    "pretrained_mean": (
        "The prior's mean is a pretrained network, which has seen none of the training rows."
    ),
    "learnt_mean": "No certified row took part in learning the prior's mean.",
    "own_module": (
        "The module's architecture, buffers and constants do not depend on the training rows."
    ),
    "own_map": "The prior's map is a fixed function that does not depend on the training rows.",
    "own_force": "The path's force depends on the position and the step, and on no earlier call.",
    "constants": "These tensors of the module have not seen the training rows: {constants}.",
    # Assumptions about the draws
    "converged": "The chains sample the Gibbs posterior at every β; diagnostics cannot prove it.",
    "converged_at_one": (
        "The chains at β = 1 sample the Gibbs posterior; diagnostics cannot prove it."
    ),
    "fixed_length": "The number of draws was not chosen by looking at the draws.",
    "thinned_draws": "Draws thinned to their effective sample size are independent.",
    "long_chains": (
        "The chains are long enough for their bias to vanish and their MCSE to be right."
    ),
    "convex": (
        "g(β) = E_β[U] is convex, so that the trapezium rule does not fall short of the integral."
    ),
    "smooth": (
        "g(β) = E_β[U] is smooth enough for the corrected rule to err by less than its correction."
    ),
    "these_networks": (
        "The predictor picks one of the kept networks uniformly for each row. The bound is about "
        "those networks, and about no other draw of the posterior."
    ),
    "no_worse_than_mean_field": (
        "The distribution Q that the chains sample has KL(Q‖Q*) ≤ KL(G‖Q*) + nλ·L̃(Q), where G is "
        "the mean-field posterior. This cannot be checked: the figure is a sanity check."
    ),
    "normal_mean": (
        "The mean over the Monte Carlo draws is normal, with the variance that they show."
    ),
    # Departures of the thesis's printed arithmetic
    "no_bound": (
        "This follows the thesis's printed arithmetic for comparison. It is not a valid bound."
    ),
    "no_prior_node": "The integral starts at the first positive β.",
    "upper_limits": "Every node takes an upper limit of its own, the subtracted g(1) too.",
    "fewer_events": "δ for the KL is shared among K - 1 events, though K limits are used.",
    "symmetric_margin": "The asymptotic margin is (2α)^(-1/2) standard errors.",
}
