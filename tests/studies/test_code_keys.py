"""Different code gives a different key, and the same code gives the same key."""

import argparse
import importlib
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pandas as pd
import pytest

from graphscore.embedders.core.registry import make_embedder
from graphscore.studies.candidates import TrainedCandidate

HELPERS = """
SCALE = 101

def get_offset():
    return 102

def get_local_offset():
    return 103

def unused():
    return 900
"""
METHODS = """
import functools, threading
from typing import ClassVar
import numba
import numpy as np
import graphscore as gs
import own_helpers

SETTINGS = {"steps": 104, "names": {"a", "b", "c"}}
WEIGHTS, LOCK, calls, call_count = np.array([105]), threading.Lock(), [], 0

@functools.cache
def get_cached(depth=106):
    return get_cached(depth - 1) if depth else 107

@numba.njit
def get_compiled():
    return 108

class Scaler:
    def __init__(self):
        self.factor = 109

    def __call__(self):
        return self.factor * 110

SCALER = Scaler()

def embed(graph, dimension, seed):
    global call_count
    from own_helpers import get_local_offset
    call_count += 1
    with LOCK:
        calls.append(seed)
    values = [own_helpers.SCALE, own_helpers.get_offset(), get_local_offset(), SETTINGS["steps"]]
    return [*values, WEIGHTS, get_cached(), get_compiled, (lambda: SCALER())()]

class Base(gs.Embedder):
    name: ClassVar[str] = "own"
    power: ClassVar[int] = 111

    def train(self, graph, dimension, seed, threads):
        return self.transform(embed(graph, dimension, seed))

    @staticmethod
    def transform(vectors):
        return 112

    @property
    def size(self):
        return 113

class First(Base):
    pass

class Second(Base):
    def transform(self, vectors):
        return 114
"""


@pytest.fixture
def import_methods(tmp_path, monkeypatch):
    def import_edited(old="", new=""):
        for name, source in {"own_helpers": HELPERS, "own_methods": METHODS}.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("own_methods")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield import_edited
    del sys.modules["own_helpers"], sys.modules["own_methods"]


def get_key(algorithm):
    return TrainedCandidate(make_embedder(algorithm), 2).key


def test_subclasses_that_override_a_helper_have_different_keys(import_methods):
    methods = import_methods()
    assert get_key(methods.First()) != get_key(methods.Second())


@pytest.mark.parametrize("number", range(101, 114))
def test_every_reachable_edit_changes_the_key(import_methods, number):
    original = import_methods()
    function_key, class_key = get_key(original.embed), get_key(original.First())
    edited = import_methods(str(number), "7")
    assert get_key(edited.First()) != class_key
    assert (get_key(edited.embed) != function_key) == (number <= 110)


def test_key_ignores_unused_code_counters_and_the_process(import_methods, tmp_path):
    methods = import_methods()
    expected = [get_key(methods.embed), get_key(methods.First())]
    methods = import_methods("900", "7")
    methods.embed(None, 2, 0)
    assert [get_key(methods.embed), get_key(methods.First())] == expected
    script = (
        "import own_methods as methods\nfrom tests.studies.test_code_keys import get_key\n"
        "print(get_key(methods.embed), get_key(methods.First()))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == expected


@pytest.mark.parametrize(
    "create_value",
    [
        lambda scale: pd.DataFrame({"scale": [scale]}),
        lambda scale: SimpleNamespace(scale=scale, lock=threading.Lock()),
        lambda scale: argparse.Namespace(scale=scale, event=threading.Event()),
    ],
)
def test_the_key_depends_on_the_state_of_a_library_object(create_value):
    def create_method(value):
        return lambda graph, dimension, seed: value.add(1)

    first, same, other = (get_key(create_method(create_value(scale))) for scale in (1, 1, 2))
    assert first == same != other
