"""Logs the training of a `GFNTrainer` from Recursion's gflownet library.

Batches are made in the data loader's workers, where their graphs are turned into texts. The texts
travel with the batch, and are logged with the probabilities that its loss is computed from.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

from gflowstate.adapters.hooks import flush_after, settings_without
from gflowstate.adapters.recursion_texts import texts_for
from gflowstate.adapters.shared import Destination, due, is_a, logger_for, undisturbed, warn_once
from gflowstate.environments import exact
from gflowstate.errors import InputError, shorten
from gflowstate.logger.logger import Logger
from gflowstate.logger.records import Record

LOSS_TERMS = frozenset({"log_p_F", "log_p_B", "log_Z", "traj_losses"})
"""Variables of `TrajectoryBalance.compute_batch_losses`."""


def log_training(
    log: Destination, trainer: Any, *, every: int = 1, rollouts: Iterable[Any] = ()
) -> Logger:
    """Log every `every`-th batch that `trainer.run()` learns from. Call this before it.

    `log` is a folder or a `Logger`. `rollouts` are SMILES, RDKit molecules or the library's graphs,
    which are walked backwards at each logged iteration.
    """
    due(0, every)
    recorder = _Recorder(log, trainer, list(rollouts))
    build_loader = trainer.build_training_data_loader
    compute_losses = trainer.algo.compute_batch_losses

    def build_describing_loader() -> Any:
        loader = build_loader()
        _describe_batches(loader.dataset, recorder, every)
        return loader

    def compute_and_log(model: Any, batch: Any, *more: Any, **named: Any) -> Any:
        if (described := getattr(batch, "gflowstate", None)) is None:
            return compute_losses(model, batch, *more, **named)
        del batch.gflowstate
        with _loss_terms(model) as terms:
            result = compute_losses(model, batch, *more, **named)
        with undisturbed(model):
            recorder.record(described, terms)
        return result

    trainer.build_training_data_loader = build_describing_loader
    trainer.algo.compute_batch_losses = compute_and_log
    trainer.run = flush_after(trainer.run, recorder.log)
    return recorder.log


@dataclass
class _Described:
    """A batch's samples, less what the model has to say of them."""

    iteration: int
    samples: list[Record]
    steps: list[int]
    """How many actions each took."""
    first_condition: Mapping[str, Any]
    trajectories: list[Any]
    """Only for an algorithm whose loss has no probabilities, since graphs are slow to send."""


def _describe_batches(source: Any, recorder: "_Recorder", every: int) -> None:
    create_batch, created = source.create_batch, itertools.count()
    first = recorder.trainer.cfg.start_at_step + 1

    def create_and_describe(trajectories: list[Any], info: Any) -> Any:
        batch = create_batch(trajectories, info)
        # Each worker has a copy of the counter, and the loader takes their batches in turn.
        worker = sys.modules["torch"].utils.data.get_worker_info()
        turn = next(created) * worker.num_workers + worker.id if worker else next(created)
        if due(first + turn, every):
            exploration = source.algo.get_random_action_prob(source.current_iter)
            batch.gflowstate = recorder.describe(first + turn, trajectories, exploration)
        return batch

    source.create_batch = create_and_describe


@contextmanager
def _loss_terms(model: Any) -> Iterator[dict[str, Any]]:
    """Afterwards, the terms of the loss that was computed within; empty if it has others.

    The library returns only their means. Reading its variables gives what training really used,
    under dropout and each of its backward policies and corrections, without a second pass.
    """
    frames: list[FrameType] = []

    def find_caller(*_: Any) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and not LOSS_TERMS.issubset(frame.f_code.co_varnames):
            frame = frame.f_back
        if frame:
            frames.append(frame)

    terms: dict[str, Any] = {}
    with model.register_forward_hook(find_caller):
        yield terms
    if frames:
        variables = frames[0].f_locals
        terms |= {name: variables[name].tolist() for name in LOSS_TERMS}
        terms["traj_lens"] = variables["batch"].traj_lens.tolist()
        frames.clear()


class _Recorder:
    def __init__(self, log: Destination, trainer: Any, objects: list[Any]) -> None:
        self.trainer, self.texts = trainer, texts_for(trainer.ctx)
        loss_code = type(trainer.algo).compute_batch_losses.__code__
        self.has_terms = LOSS_TERMS.issubset(loss_code.co_varnames)
        self.graphs = [self._graph(given) for given in objects]
        if objects:
            with undisturbed():
                self.flat_rewards = self._flat_rewards()
        config = settings_without(trainer.cfg, "log_dir", "hostname")
        self.log = logger_for(log, self.texts.environment, config)

    def describe(self, iteration: int, trajectories: list[Any], exploration: float) -> _Described:
        algo = self.trainer.cfg.algo
        # A batch holds the dataset's samples, then the policy's, then the replayed ones.
        fresh = range(algo.num_from_dataset, algo.num_from_dataset + algo.num_from_policy)
        # A lagging copy of the policy may or may not differ from it, so the log has to tell.
        lags = algo.sampling_tau or self.trainer.cfg.num_workers
        on_policy = False if exploration else None if lags else True
        samples = []
        for number, trajectory in enumerate(trajectories):
            condition = trajectory["cond_info"]
            sample = {
                **self._path(trajectory),
                "log_reward": self._clipped(trajectory["log_reward"]),
                "metrics": _named({"flat_reward": trajectory["flat_rewards"]}),
                "condition": _named(condition) or None,
                "on_policy": on_policy if number in fresh else False,
            }
            samples.append(sample)
        steps = [len(_steps(trajectory)) for trajectory in trajectories]
        sent = [] if self.has_terms else trajectories
        return _Described(iteration, samples, steps, trajectories[0]["cond_info"], sent)

    def record(self, described: _Described, terms: Mapping[str, Any]) -> None:
        samples = described.samples
        if terms:
            starts = itertools.accumulate(terms["traj_lens"], initial=0)
            for number, (sample, start) in enumerate(zip(samples, starts, strict=False)):
                rows = slice(start, start + described.steps[number])
                _add_probabilities(sample, terms["log_p_F"][rows], terms["log_p_B"][rows])
                sample["loss"] = terms["traj_losses"][number]
                sample["metrics"]["log_z"] = terms["log_Z"][number]
        else:
            if not is_a(self.trainer.algo, "FlowMatching"):
                warn_once(
                    "log_pb, the loss and log Z are not logged, since compute_batch_losses lacks "
                    f"one of the variables {', '.join(sorted(LOSS_TERMS))}."
                )
            for sample, log_pf in zip(samples, self._log_pf(described.trajectories), strict=True):
                _add_probabilities(sample, log_pf, None)
        for sample in samples:
            self.log.add(described.iteration, **sample)
        if self.graphs:
            self._add_rollouts(described.iteration, described.first_condition)

    def _path(self, trajectory: Mapping[str, Any]) -> Record:
        """Several graphs can be one molecule, so the stop is a move from the graph to it."""
        states, actions = [], []
        for graph, action in _steps(trajectory):
            text, numbers = self.texts.state(graph)
            states.append(text)
            actions.append(self.texts.action(graph, numbers, action))
        # An illegal action ends a trajectory where it stands, and the longest ends with no stop.
        stopped = actions[-1] == "stop"
        if not stopped and (last := self.texts.state(trajectory["result"])[0]) != states[-1]:
            states.append(last)
        if finished := self.texts.finished(trajectory["result"]):
            if len(actions) < len(states):
                actions.append("reach max_len")
            states.append(finished)
        return {"states": states, "actions": actions}

    def _clipped(self, log_reward: Any) -> float:
        return float(max(log_reward.item(), self.trainer.cfg.algo.illegal_action_logreward))

    def _log_pf(self, trajectories: list[Any]) -> list[list[float]]:
        trainer, torch = self.trainer, sys.modules["torch"]
        context, graphs, actions, encodings = trainer.ctx, [], [], []
        for trajectory in trajectories:
            for graph, action in _steps(trajectory):
                graphs.append(context.graph_to_Data(graph))
                actions.append(context.GraphAction_to_aidx(graphs[-1], action))
                encodings.append(trajectory["cond_info"]["encoding"])
        inputs = context.collate(graphs), torch.stack(encodings)
        policy, *_ = trainer.model(*(part.to(trainer.device) for part in inputs))
        values = iter(policy.log_prob(actions).tolist())
        return [[next(values) for _ in _steps(trajectory)] for trajectory in trajectories]

    def _graph(self, given: Any) -> Any:
        context, chem = self.trainer.ctx, sys.modules["rdkit.Chem"]
        if not hasattr(context, "bck_action_type_order"):
            raise InputError(f"A {type(context).__name__} cannot walk backwards, for rollouts.")
        if hasattr(given, "nodes"):
            return given
        molecule = chem.MolFromSmiles(given) if isinstance(given, str) else given
        try:
            graph = molecule and context.mol_to_graph(molecule)
        except ValueError:  # the search for its fragments gave up
            graph = None
        if not graph:
            name = shorten(exact.text(given))
            raise InputError(f"rollouts holds {name!r}, which this environment cannot build.")
        return graph

    def _flat_rewards(self) -> Any:
        molecules = [self.trainer.ctx.graph_to_mol(graph) for graph in self.graphs]
        rewards, is_valid = self.trainer.task.compute_flat_rewards(molecules)
        if not is_valid.all():
            text = self.texts.finished(self.graphs[is_valid.tolist().index(False)])
            raise InputError(f"rollouts holds {text!r}, for which the task has no reward.")
        return rewards

    def _add_rollouts(self, iteration: int, condition: Mapping[str, Any]) -> None:
        """All under one condition, or their probabilities could not be compared."""
        trainer, balance = self.trainer, self.trainer.cfg.algo.tb
        conditions = {
            name: value.expand(len(self.graphs), *value.shape) for name, value in condition.items()
        }
        is_learned = balance.do_parameterize_p_b and balance.backward_policy.name != "Uniform"
        walks = trainer.algo.graph_sampler.sample_backward_from_graphs(
            list(self.graphs),
            trainer.model if is_learned else None,
            conditions["encoding"].to(trainer.device),
            trainer.device,
        )
        walks = [walk | {"cond_info": condition} for walk in walks]
        log_rewards = trainer.task.cond_info_to_logreward(conditions, self.flat_rewards)
        for walk, log_pf, log_reward in zip(walks, self._log_pf(walks), log_rewards, strict=True):
            rollout = self._path(walk)
            _add_probabilities(rollout, log_pf, walk["bck_logprobs"].tolist())
            self.log.add(
                iteration,
                **rollout,
                log_reward=self._clipped(log_reward),
                condition=_named(condition) or None,
                rollout=True,
            )


def _steps(trajectory: Mapping[str, Any]) -> list[Any]:
    """Pairs of a graph and an action, less the padding that a learned backward policy adds."""
    return list(trajectory["traj"][: len(trajectory["bck_logprobs"])])


def _add_probabilities(sample: Record, log_pf: list[float], log_pb: list[float] | None) -> None:
    """From one value per action taken. Reaching `max_len` is a further one, which is certain."""
    certain = [0.0] * (len(sample["actions"]) - len(log_pf))
    sample["log_pf"] = log_pf + certain
    if log_pb is not None:
        moves = len(sample["states"]) - 1
        sample["log_pb"] = (log_pb + certain)[:moves]
        if moves:  # soft Q-learning has a backward term at the stop
            sample["log_pb"][-1] += sum(log_pb[moves:])


def _named(tensors: Mapping[str, Any]) -> dict[str, float]:
    """`beta`, `preferences_0`, `preferences_1`; but not the network's encoding of them."""
    named: dict[str, float] = {}
    for name, tensor in tensors.items():
        if name != "encoding":
            values = tensor.flatten().tolist()
            names = [name] if len(values) == 1 else [f"{name}_{i}" for i in range(len(values))]
            named.update(zip(names, values, strict=True))
    return named
