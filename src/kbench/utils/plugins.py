"""Describes a plug-in, imports its target and validates its options.

Backends, initializers, metrics and dataset loaders all use this module. It runs in a backend's
process, which must need no library but NumPy, so the options are not validated with pydantic.
"""

import inspect
import pickle
import pkgutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType, NoneType, UnionType
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion
from kbench.utils.redaction import register_secrets


@dataclass(frozen=True)
class PickledTarget:
    """A function or class that was passed to `kbench.run`, and may have no importable name.

    Attributes:
        payload: Its cloudpickle serialization.
        code_hash: Of its code and the values that it refers to. It is equal in every session.
        module_names: The modules that it refers to or imports.
    """

    payload: bytes = field(repr=False)
    code_hash: str
    module_names: tuple[str, ...]


@dataclass(frozen=True)
class PluginSpec:
    """The description of a plug-in, which can be used without importing its code.

    Attributes:
        kind: The directory of its YAML file in conf/.
        name: The name in the settings and in the results.
        target: The dotted path of a function or class.
        options: Keyword arguments for the target.
        pickled_target: If present, it is loaded instead of `target`.
    """

    kind: ClassVar[str]

    name: str
    target: str
    options: dict[str, Any] = field(default_factory=dict)
    pickled_target: PickledTarget | None = field(default=None, kw_only=True)

    @property
    def key(self) -> str:
        """A name that is unique among the plug-ins of all kinds."""
        return self.name if self.kind == "backend" else f"{self.kind} {self.name}"

    @property
    def module_names(self) -> tuple[str, ...]:
        """The modules that are imported to load the target."""
        if self.pickled_target:
            return self.pickled_target.module_names
        return (self.target.rpartition(".")[0],)

    @property
    def is_built_in(self) -> bool:
        """Whether the target is part of kbench."""
        return self.pickled_target is None and self.target.startswith("kbench.")


Spec = TypeVar("Spec", bound=PluginSpec)


def is_dotted_path(name: str) -> bool:
    """Return whether `name` has the form ``module.attribute``, and is not a file's name."""
    components = name.split(".")
    is_file_name = components[-1] in ("py", "yaml")
    return len(components) > 1 and not is_file_name and all(map(str.isidentifier, components))


def import_target(plugin: PluginSpec, install_hint: str = "") -> Callable[..., Any]:
    """Return the function or class of `plugin`, or raise `InputError`.

    Args:
        install_hint: Ends the message if a library that the target imports is missing.
    """
    register_secrets(plugin.options)
    subject = f"{plugin.kind} {plugin.name}"
    module_name, _, attribute_name = plugin.target.rpartition(".")
    try:
        if plugin.pickled_target:
            return pickle.loads(plugin.pickled_target.payload)  # type: ignore[no-any-return]
        module: ModuleType = pkgutil.resolve_name(f"{module_name}:")
    except ModuleNotFoundError as error:
        hint = install_hint or f"Install the package that provides {error.name}."
        is_target_missing = f"{module_name}.".startswith(f"{error.name}.")
        if is_target_missing:
            hint = "Run kbench in the directory that contains it, or install it."
        raise InputError(f"{subject} is not installed: {error}. {hint}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{subject} cannot be imported: {type(error).__name__}: {error}") from None
    target = getattr(module, attribute_name, None)
    if inspect.ismodule(target) or not callable(target):
        callable_names = [name for name, value in vars(module).items() if callable(value)]
        public_names = [name for name in callable_names if not name.startswith("_")]
        raise InputError(
            f"{subject}: {module_name} has no function or class {attribute_name}. "
            f"{format_suggestion(attribute_name, public_names)}"
        )
    return target  # type: ignore[no-any-return]


def load_function(plugin: Spec) -> tuple[Callable[..., Any], Spec]:
    """Return the function of `plugin`, and `plugin` with the options to pass in each call.

    If the target is a class, its constructor takes the options, and the instance is the function.
    """
    target = import_target(plugin)
    if not inspect.isclass(target):
        return target, plugin
    subject = f"{plugin.kind} {plugin.name}"
    validate_options(plugin, target)
    try:
        instance = target(**plugin.options)
    except Exception as error:
        raise InputError(f"{subject} cannot be created: {type(error).__name__}: {error}") from None
    if not callable(instance):
        raise InputError(f"{subject}: a class needs a __call__ method.")
    return instance, replace(plugin, options={})


def get_parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the named parameters. A class that takes **kwargs also has its base classes'."""
    callables = target.__mro__[:-1] if inspect.isclass(target) else [target]
    parameters: dict[str, inspect.Parameter] = {}
    for function_or_class in callables:
        named_parameters = {
            name: parameter
            for name, parameter in _get_signature(function_or_class).parameters.items()
            if parameter.kind is not parameter.VAR_KEYWORD
        }
        parameters = named_parameters | parameters
        if not accepts_any_keyword(function_or_class):
            break
    return parameters


def accepts_any_keyword(target: Callable[..., Any]) -> bool:
    kinds = [parameter.kind for parameter in _get_signature(target).parameters.values()]
    return inspect.Parameter.VAR_KEYWORD in kinds


def validate_options(
    plugin: PluginSpec,
    target: Callable[..., Any],
    passed_names: Collection[str] = (),
    prefix: str | None = None,
) -> None:
    """Reject unknown options, and values that contradict a `Literal` or a numeric annotation.

    Args:
        passed_names: The parameters of `target` that kbench passes, which are not options.
        prefix: What precedes an option's name in a message. The default is ``KIND.NAME.``.
    """
    if not plugin.options:
        return
    prefix = f"{plugin.kind}.{plugin.name}." if prefix is None else prefix
    annotations = {name: parameter.annotation for name, parameter in get_parameters(target).items()}
    if not inspect.isclass(target) and accepts_any_keyword(target):
        annotations = dict.fromkeys(plugin.options, Any) | annotations
    option_names = [name for name in annotations if name not in passed_names]
    for name, value in plugin.options.items():
        setting = prefix + name
        if name not in option_names:
            raise InputError(f"{setting} is not an option. {format_suggestion(name, option_names)}")
        annotation = annotations[name]
        if get_origin(annotation) is Literal and value not in get_args(annotation):
            suggestion = format_suggestion(str(value), map(str, get_args(annotation)))
            raise InputError(f"{setting}={value} is not a choice. {suggestion}")
        is_union = get_origin(annotation) is UnionType
        accepted_types = set(get_args(annotation)) if is_union else {annotation}
        if accepted_types <= {int, float, NoneType} and isinstance(value, str | list | dict):
            raise InputError(f"{setting}={value} is not a number.")


def check_call(
    plugin: PluginSpec,
    function: Callable[..., Any],
    usage: str,
    positional_count: int = 0,
    keyword_names: Collection[str] = (),
) -> None:
    """Raise `InputError` unless `function` accepts kbench's arguments and `plugin.options`.

    Args:
        usage: The expected signature, for the message.
        positional_count: The number of arguments that kbench passes by position.
        keyword_names: The arguments that kbench passes by name.
    """
    positional_names = list(get_parameters(function))[:positional_count]
    validate_options(plugin, function, [*positional_names, *keyword_names])
    arguments = [None] * positional_count
    try:
        _get_signature(function).bind(*arguments, **dict.fromkeys(keyword_names), **plugin.options)
    except TypeError as error:
        raise InputError(
            f"{plugin.kind} {plugin.name} cannot be called as {usage}: {error}."
        ) from None


def _get_signature(target: Callable[..., Any]) -> inspect.Signature:
    # `KMeans.fit` loads its backend at each call, and an inspection takes as long as a small fit.
    if inspect.isfunction(target):
        return _get_function_signature(target)
    try:
        return inspect.signature(target)
    except ValueError:  # A function of an extension module may have no signature.
        return inspect.signature(lambda *arguments, **keywords: None)


_get_function_signature = lru_cache(maxsize=32)(inspect.signature)
