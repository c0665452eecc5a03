"""Builds ONNX models into engines, and runs them on a GPU or a CPU."""

from tenon._core import *  # noqa: F403
from tenon._core import version
from tenon._error import Error as Error
from tenon._io_binding import IOBinding as IOBinding
from tenon._io_binding import OrtValue as OrtValue
from tenon._session import InferenceSession as InferenceSession
from tenon._session_options import ExecutionMode as ExecutionMode
from tenon._session_options import GraphOptimizationLevel as GraphOptimizationLevel
from tenon._session_options import RunOptions as RunOptions
from tenon._session_options import SessionOptions as SessionOptions
from tenon._session_options import get_available_providers as get_available_providers

__version__ = version()
