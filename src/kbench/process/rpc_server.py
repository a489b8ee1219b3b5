"""The main loop of the child of a `SupervisedProcess`."""

import faulthandler
import inspect
import os
import traceback
from multiprocessing.connection import Connection

from kbench.errors import InputError
from kbench.process.rpc_messages import CallRequest, ErrorReply, ValueReply, serialize_message


def serve_requests(connection_fd: int) -> None:
    """Run each `CallRequest` and send its replies, until the connection closes."""
    faulthandler.enable()
    os.set_inheritable(connection_fd, False)
    connection = Connection(connection_fd)
    while True:
        request: CallRequest = connection.recv()
        try:
            result = request.function(*request.arguments)
            values = result if inspect.isgenerator(result) else [result]
            for value in values:
                connection.send_bytes(serialize_message(ValueReply(value)))
        except InputError as error:
            connection.send_bytes(serialize_message(ErrorReply(error)))
        except Exception as error:
            traceback.print_exc()
            # Sent as text, because the parent may be unable to unpickle the original exception.
            reply = ErrorReply(RuntimeError(f"{type(error).__name__}: {error}"))
            connection.send_bytes(serialize_message(reply))
