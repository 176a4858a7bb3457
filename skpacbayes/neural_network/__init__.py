"""A ReLU network: held out, or drawn from a Gaussian that minimises its own bound.

1. The prior gives each weight an independent normal law (``_network_prior``). Its
   centre is a network that is trained in the ordinary way on the prior rows
   (``_training``), or random initial weights if there are none.
2. The posterior has a mean and a variance for each weight. Adam minimises ``lam * risk
   + KL``, where the risk is a smooth stand-in for the error rate (``_bound_descent``).
   Gradients use local reparameterisation: given a layer's inputs, its pre-activations
   are normal, so those are drawn in place of the weights.
3. With ``hold_out``, the prior's centre predicts. Otherwise one network is drawn in
   stages, retraining after each (``_staged_draw``). Its complexity is the log of its
   density over the prior's, which is known exactly however it trained.

Training runs in float32 and cuts corners (``_layer_kernels``), which can only loosen a
bound. The draws, their densities and all that predicts are in float64 (``_network``).
"""

from skpacbayes.neural_network.mlp import PACBayesMLPClassifier

__all__ = ["PACBayesMLPClassifier"]
