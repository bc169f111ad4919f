package tflite

import (
	"fmt"
	"strings"
)

// The indexes of the fields that are read, as in TensorFlow Lite's schema.fbs. Those of an operator's options stand
// where they are used.
const (
	modelVersion, modelOperatorCodes, modelSubgraphs, modelBuffers, modelMetadata = 0, 1, 2, 4, 6
	subgraphTensors, subgraphInputs, subgraphOutputs, subgraphOperators           = 0, 1, 2, 3
	tensorShape, tensorKind, tensorBuffer, tensorName                             = 0, 1, 2, 3
	tensorQuantization, tensorSparsity, tensorShapeSignature                      = 4, 6, 7
	quantizationScale, quantizationZeroPoint, quantizationAxis                    = 2, 3, 6
	bufferData, bufferOffset, bufferSize                                          = 0, 1, 2
	operatorCodeIndex, operatorInputs, operatorOutputs, operatorOptions           = 0, 1, 2, 4
	codeDeprecatedBuiltin, codeCustom, codeBuiltin                                = 0, 1, 3
	metadataName, metadataBuffer                                                  = 0, 1
)

// builtinNames is the enumeration BuiltinOperator, as far as it concerns convolutional networks.
var builtinNames = strings.Fields(`
	ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED
	HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU
	RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM
	EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV
	SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE
	BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE
	SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT
	REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE
	ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL
	REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF
	WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
	PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND
	HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS
	RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
	UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT
`)

// getOperatorName returns the name of the operator that an OperatorCode identifies.
func getOperatorName(code table) string {
	// Codes above 127 did not fit the original field.
	switch builtin := max(code.getByte(codeDeprecatedBuiltin), code.getInt(codeBuiltin, 0)); {
	case builtin >= len(builtinNames):
		return fmt.Sprint("builtin operator ", builtin)
	case builtinNames[builtin] == "CUSTOM":
		return "custom operator " + code.getString(codeCustom)
	default:
		return builtinNames[builtin]
	}
}
