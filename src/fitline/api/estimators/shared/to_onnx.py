"""What skl2onnx asks of an estimator that it does not know. Only a conversion imports it."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fitline.arrays import Floats


class OnnxLine:
    """For an estimator that predicts a line in its columns, or the exponential of one."""

    def _line(self) -> tuple[Floats, Floats, bool]:
        """The coefficients and the intercept of each target, and whether the link is the log."""
        raise NotImplementedError

    def onnx_shape_calculator(self) -> Any:
        """Tell skl2onnx the shape of the predictions, which is (rows, targets)."""
        from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

        check_is_fitted(self)

        def calculate(operator: Any) -> None:
            (given,) = operator.inputs
            kind = DoubleTensorType if isinstance(given.type, DoubleTensorType) else FloatTensorType
            shape = [given.get_first_dimension(), np.size(self._line()[1])]
            operator.outputs[0].type = kind(shape)

        return calculate

    def onnx_converter(self) -> Any:
        """Give skl2onnx the function that writes the model's nodes."""
        from skl2onnx.algebra.onnx_ops import OnnxAdd, OnnxCast, OnnxExp, OnnxIdentity, OnnxMatMul
        from skl2onnx.common.data_types import guess_numpy_type, guess_proto_type

        def convert(scope: Any, operator: Any, container: Any) -> None:
            coefficients, intercepts, is_log = self._line()
            kind, version = operator.outputs[0].type, {"op_version": container.target_opset}
            dtype = guess_numpy_type(kind)
            x = OnnxCast(operator.inputs[0], to=guess_proto_type(kind), **version)
            products = OnnxMatMul(x, np.atleast_2d(coefficients).T.astype(dtype), **version)
            line = OnnxAdd(products, np.atleast_1d(intercepts).astype(dtype), **version)
            mean = OnnxExp if is_log else OnnxIdentity
            mean(line, output_names=operator.outputs[:1], **version).add_to(scope, container)

        return convert
