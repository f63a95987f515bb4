"""Generate mechanical mutants of a Python module."""

import ast
import copy
from collections import Counter
from dataclasses import dataclass

NEGATED_OPERATORS = {ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Is: ast.IsNot, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
NEGATED_OPERATORS |= {value: key for key, value in NEGATED_OPERATORS.items()}
REMOVABLE_METHODS = {"strip", "lstrip", "removeprefix"}


@dataclass
class Mutant:
    name: str
    """`function: original -> replacement`, which is stable when lines move."""
    line: int
    lines: range
    """The lines of the enclosing statement. A case that executes none of them cannot catch the mutant."""
    source: str


def iter_replacements(node):
    """Yield each replacement for `node`, as source text."""
    match node:
        case ast.Compare(ops=[operator]):
            yield ast.unparse(copy.replace(node, ops=[NEGATED_OPERATORS[type(operator)]()]))
        case ast.BoolOp(values=operands):
            for index in range(len(operands)):
                yield ast.unparse(copy.replace(node, values=operands[:index] + operands[index + 1 :]))
        case ast.UnaryOp(op=ast.Not()):
            yield ast.unparse(node.operand)
        case ast.BinOp(op=ast.Add() | ast.BitOr()):
            yield from map(ast.unparse, (node.left, node.right))
        case ast.IfExp():
            yield from map(ast.unparse, (node.body, node.orelse))
        case ast.Constant(value=bool(value)):
            yield repr(not value)
        case ast.Constant(value=int(value)):
            yield repr(value + 1)
        case ast.Call(func=ast.Attribute(attr=name)) if name in REMOVABLE_METHODS:
            yield ast.unparse(node.func.value)
        case ast.Call(func=ast.Name(id="sorted" | "reversed")):
            yield f"list({ast.unparse(node.args[0])})"
        case ast.Expr(value=ast.Call() | ast.Yield()) | ast.AugAssign() | ast.Delete() | ast.Return(value=None):
            yield "pass"
        case ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield "pass"


def iter_nodes(node, statement):
    """Yield each descendant of `node` with its enclosing statement, except in annotations and f-strings."""
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None) and not isinstance(child, ast.JoinedStr):
            enclosing = child if isinstance(child, ast.stmt) else statement
            yield child, enclosing
            yield from iter_nodes(child, enclosing)


def generate_mutants(source):
    """Yield the mutants of the function bodies in `source`."""
    lines, name_counts = source.encode().splitlines(keepends=True), Counter()
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        for node, statement in iter_nodes(ast.Module(function.body), None):
            for replacement in iter_replacements(node):
                name = f"{function.name}: {ast.unparse(node)} -> {replacement}"
                name_counts[name] += 1
                name += f" #{name_counts[name]}" if name_counts[name] > 1 else ""
                before = b"".join([*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]])
                after = b"".join([lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]])
                text = replacement if isinstance(node, ast.stmt) else f"({replacement})"
                statement_lines = range(statement.lineno, node.end_lineno + 1)
                yield Mutant(name, node.lineno, statement_lines, before.decode() + text + after.decode())
