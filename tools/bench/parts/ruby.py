"""RDoc, turning the comments of a file of Ruby's own library into HTML."""

from collections.abc import Callable, Iterator
from functools import partial

from harness.child import Argument
from harness.lab import installed
from harness.programs import Interpreter

from ..collected import measure
from ..table import Row


class Rdoc(Interpreter):
    name = "rdoc"
    greeting = request = "optparse"
    script = r"""
        require "rdoc"
        $stdout.sync = true
        $stdin.each_line(chomp: true) do |name|
          source = File.read($LOAD_PATH.resolve_feature_path(name).last, encoding: "UTF-8")
          comments = source.scan(/^ *# ?(.*\n)/).join
          puts RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(comments).size
        end
    """

    def command(self) -> list[Argument]:
        return [installed("ruby"), "-e", self.script]


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"rdoc": partial(measure, Rdoc)}
