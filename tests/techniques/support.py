"""Generated tables, a monitor that remembers, and the parts of one fit."""

from functools import cache

import numpy as np

from keynodes import Monitor, TrainingOptions, plan, read_table, train
from keynodes.training.auto import choose_recipes
from keynodes.training.initial_weights import new_nodes
from keynodes.training.learner import Learner
from keynodes.training.paced_learner import PacedLearner
from keynodes.training.problem import build_problem
from keynodes.training.run import Log, Run
from keynodes.training.step_rules import run_epochs
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import initial_state


@cache
def columns(kind, rows=500, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-1, 1, (3, rows))
    site = random.choice(["north", "south"], rows)
    noise = random.normal(0, 0.05, rows)
    y = {
        "line": 3 * a - 2 * b + (site == "north") + noise,
        "curve": np.sin(3 * a) + b * b + (site == "north") + noise,
        "sides": np.where(a > b, "left", "right"),
        "sectors": np.array(["x", "y", "z"])[np.argmax([a, b, -a - b], axis=0)],
        "disc": np.where(a * a + b * b < 0.6, "in", "out"),
        "noise": noise,
    }[kind]
    return {"a": a, "b": b, "c": c, "site": site, "y": y}


def options_for(algorithm, **others):
    job = {"target": "y", "effort": "fast", "algorithm": algorithm}
    return TrainingOptions.model_validate(job | others)


def count_rows(monkeypatch):
    """A list whose last number grows by each row that goes through the network."""
    counts = [0]

    def counting(method):
        def counted(learner, rows, *others):
            counts[-1] += len(rows)
            return method(learner, rows, *others)

        return counted

    for name in "measure", "differentiate", "take_steps":
        monkeypatch.setattr(Learner, name, counting(getattr(Learner, name)))
    return counts


class History(Monitor):
    def __init__(self):
        self.points, self.events = [], []

    def point(self, point):
        self.points.append(point)

    def event(self, event):
        self.events.append(event)

    def series(self, name):
        return np.array([getattr(point, name) for point in self.points])

    def details(self, kind):
        return [event.detail for event in self.events if event.kind == kind]


class Fitted(History):
    """A model trained through the public interface, with its history."""

    def __init__(self, kind, rows=500, **algorithm):
        super().__init__()
        self.kind = kind
        self.model = train(
            read_table(columns(kind, rows)), options_for(algorithm), monitor=self, threads=1
        )
        self.nodes = self.model.description.variants[0].hidden_nodes

    @property
    def error(self):
        """On new rows: the share put in the wrong class, or RMSE over the target's deviation."""
        test = dict(columns(self.kind, 2_000, seed=1))
        actual = test.pop("y")
        answers = np.array(self.model.predict(test).predictions)
        if actual.dtype.kind == "U":
            return np.mean(answers != actual)
        return np.sqrt(np.mean((answers - actual) ** 2)) / actual.std()

    def epochs_to(self, error):
        return next((point.epoch for point in self.points if point.training_error <= error), np.inf)


class Parts:
    """Everything that one fit is made of, before its first step."""

    def __init__(self, kind, rows=500, **algorithm):
        options, self.random = options_for(algorithm), np.random.default_rng(0)
        planned = plan(read_table(columns(kind, rows)), options)
        problem = build_problem(planned, options.algorithm, 1, self.random)
        self.examples, self.fold = problem.examples(problem.encoder.columns), problem.folds[0]
        self.recipe = choose_recipes(problem, options.algorithm, "fast")[0]
        self.history, self.rows = History(), self.fold.training
        self.log = Log(Run(self.history), "full")
        size = self.recipe.node_batches[0]
        self.nodes = new_nodes(size, self.examples, self.rows, self.recipe, self.random)
        self.offset = np.zeros_like(self.examples.y)
        self.learner = self.new_learner()

    def new_learner(self):
        return PacedLearner(self.nodes, self.examples, self.offset, self.log.run)

    def rule(self, kind, learner=None):
        learner = learner or self.learner
        rows, recipe = len(self.rows), self.recipe
        batches = Batches(learner, recipe, rows, self.random, self.log)
        return kind(batches, initial_state(learner, recipe, rows, 1.0))

    def learn(self, rule, first, epochs, rows=None):
        run_epochs(rule, self.rows if rows is None else rows, first, epochs, self.log.run)

    def gradient(self):
        self.learner.differentiate(self.rows)
        return self.learner.gradient.copy()
