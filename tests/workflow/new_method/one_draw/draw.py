import torch
from gibbscert.methods.one_draw.spec import Draw

from gibbscert.base.streams import Streams
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.problem import Problem
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.nn.scores import mean_losses


def run(job: Job[OnNetwork, Draw.Settings]):
    problem = Problem(job)
    generator = Streams(job.settings.seed, "one draw").generator(job.settings.number)
    noise = torch.tensor(generator.standard_normal((1, problem.layout.size))).float()
    risk, weights = problem.risk(), problem.prior.mean + problem.prior.scale * noise
    error = mean_losses(risk.logits(weights), risk.y, risk.loss)["zero_one"]
    problem.write("losses", {"zero_one": error.numpy()}, {})
