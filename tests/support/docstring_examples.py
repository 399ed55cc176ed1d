"""Checks a docstring's example without running it, and builds a ledger on which the examples can be run."""

import ast
import builtins
import inspect
from importlib import import_module
from typing import NamedTuple

import griffe

import ledger
from ledger import Code, Ledger, Measurement, Sample, new_key
from tests.support.team import oid
from tools.reference import api


class Instance(NamedTuple):
    of: griffe.Class


class ListOf(NamedTuple):
    item: object


def value_of(annotation):
    """Say what kind of value an annotation stands for, or None if that is not one of the package's classes."""
    classes, text = api.classes_in(annotation), str(annotation).removesuffix(" | None")
    if len(classes) == 1 and text.endswith(classes[0].name) and "|" not in text:
        return Instance(classes[0])
    return ListOf(Instance(classes[0])) if len(classes) == 1 and text == f"list[{classes[0].name}]" else None


def imported(definition):
    owner = import_module(definition.module.path) if definition.parent.is_module else imported(definition.parent)
    return getattr(owner, definition.name)


class Checker(ast.NodeVisitor):
    """Follows the types of an example's values by their annotations, and notes each use that does not fit."""

    def __init__(self):
        self.names = {one.name: one.definition for one in api.entries() if "." not in one.name}
        self.names |= {"book": Instance(self.names["Ledger"]), "lab": Instance(self.names["Lab"])}
        self.problems = []

    def visit_Name(self, node):
        return self.names.get(node.id)

    def visit_alias(self, node):
        self.names.setdefault(node.asname or node.name, None)

    def visit_FunctionDef(self, node):
        self.names[node.name] = None
        self.generic_visit(node)

    def visit_Assign(self, node):
        self.bind(node.targets[0], self.visit(node.value))

    def visit_withitem(self, node):
        self.bind(node.optional_vars, self.visit(node.context_expr))

    def visit_For(self, node):
        self.visit_comprehension(node)
        for statement in node.body:
            self.visit(statement)

    def visit_comprehension(self, node):
        items = self.visit(node.iter)
        self.bind(node.target, items.item if isinstance(items, ListOf) else None)

    def visit_ListComp(self, node):
        for generator in node.generators:
            self.visit(generator)
        self.generic_visit(node)

    visit_DictComp = visit_GeneratorExp = visit_SetComp = visit_ListComp

    def visit_Subscript(self, node):
        items = self.visit(node.value)
        return items.item if isinstance(items, ListOf) and not isinstance(node.slice, ast.Slice) else None

    def visit_Attribute(self, node):
        owner = self.visit(node.value)
        owner = owner.of if isinstance(owner, Instance) else owner
        if not isinstance(owner, griffe.Class):
            return None
        member = api.members(owner).get(node.attr)
        if member is None and not hasattr(imported(owner), node.attr):
            self.problems.append(f"{owner.name} has no {node.attr}")
        return value_of(member.annotation) if isinstance(member, griffe.Attribute) else member

    def visit_Call(self, node):
        called = self.visit(node.func)
        for argument in (*node.args, *node.keywords):
            self.visit(argument)
        if isinstance(node.func, ast.Name) and node.func.id not in (*self.names, *dir(builtins)):
            self.problems.append(f"nothing is called {node.func.id}")
        if not isinstance(called, griffe.Class | griffe.Function):
            return None
        self.check_arguments(node, called)
        if isinstance(called, griffe.Class):
            return Instance(called)
        if str(called.returns) != "Self":
            return value_of(called.returns)
        owner = self.visit(node.func.value)
        return owner if isinstance(owner, Instance) else Instance(owner)

    def check_arguments(self, node, called):
        signature = inspect.signature(imported(called))
        positional = [*(["self"] if "self" in signature.parameters else []), *node.args]
        is_whole = all(one.arg for one in node.keywords) and not any(isinstance(one, ast.Starred) for one in node.args)
        bind = signature.bind if is_whole else signature.bind_partial
        try:
            bind(*positional, **{one.arg: None for one in node.keywords if one.arg})
        except TypeError as error:
            self.problems.append(f"{called.name}: {error}")

    def bind(self, target, value):
        if isinstance(target, ast.Name):
            self.names[target.id] = value


def problems_in(example):
    compile(example, "the example", "exec")
    checker = Checker()
    checker.visit(ast.parse(example))
    return checker.problems


def run(example, book):
    exec(example, {**{name: getattr(ledger, name) for name in ledger.__all__}, "book": book})


def fill(book):
    """Record the work that the examples refer to by id. The current folder gets the key of a second actor."""
    book.set_objective("loss", metric="loss", direction="minimize")
    book.add_actor("gpu-1", new_key("gpu-1.key"), ["ideator", "experimenter"], kind="agent")
    with Ledger.open(book.path, key="gpu-1.key") as other:
        for number in range(1, 9):
            book.set_config("review.hypotheses", "on" if number == 4 else "off", "Only H4 waits for review")
            other.propose(f"Change {number} to the batch size", patch=b"a patch")
        other.request_work("experimenter", on="H3")  # L1 stays active, and X1 open.
        code = Code(oid("anchor"), oid("base"), oid("tree"), patch=b"a patch")
        measured = Measurement([Sample({"loss": 0.9})], code, "0" * 64, "cpu", attach={"run.log": b"loss: 0.9"})
        other.attest("H2", "accepted", "X2 is resolved", metrics=measured)
        other.attest("H5", "accepted", "X3 is in I1", metrics={"loss": 0.95})
        other.attest("H6", "accepted", "X4 awaits review", metrics={"loss": 0.96}, automatic=True)
    token = book.request_work("experimenter", on="H7").token
    book.measure(token, {"loss": 0.99})
    book.release(token, "X5 is closed")
    plan = {
        "question": "Is the loss under 1?",
        "criteria": [{"metric": "loss", "must": "be_at_most", "threshold": 1}],
        "steps": [{"name": "train", "kind": "treatment"}],
    }
    book.record_plan(book.request_work("experimenter", on="H8", keep_token=True).experiment, plan)
    book.start_campaign({"goal": "Less loss", "budget": {"experiments": 2}, "plans": [plan]})
    book.submit_change_set(book.start_integration("H5").integration, "a branch", "It is one change")
    book.create_study({"order": [1, 2, 4]}, budget=3)
    book.record_configuration("S1", {"loss": 1.25}, configuration={"order": 1})
