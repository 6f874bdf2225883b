// A little of everything that the readers take. The .mlirbc files beside it come from
//   tosa-opt sample.mlir --emit-bytecode --emit-bytecode-version=N -o sample.vN.mlirbc
#stem = loc("stem"("net.py":3:7))
!image = tensor<?x4x4x2xui8>
module @net attributes {x.note = "unused", x.nested = {list = [1, "two", @net], map = affine_map<(d0) -> (d0)>}} {
  func.func private @declared(tensor<1xf32>) -> tensor<1xf32>
  func.func @main(%image: !image {x.tag = "x"}, %wave: tensor<1x2x4xf32> loc("wave"))
      -> (tensor<?x4x4x1xi8>, tensor<1x2x3xf32>, tensor<9xi1>, tensor<3xi48>, tensor<3xi4>, tensor<2xf8E4M3FN>,
          tensor<2xbf16>, tensor<2xi64>, tensor<2xf64>, tensor<2x2xf16>)
      attributes {tf.entry_function = {inputs = "image:0,wave", outputs = "a,b,c,d,e,f,g,h,i,j"}} {
    %multiplier = "tosa.const"() <{values = dense<1073741824> : tensor<1xi32>}> : () -> tensor<1xi32>
    %shift = "tosa.const"() <{values = dense<30> : tensor<1xi8>}> : () -> tensor<1xi8>
    %middle = "tosa.const"() <{values = dense<128> : tensor<1xui8>}> : () -> tensor<1xui8>
    %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %signed = "tosa.rescale"(%image, %multiplier, %shift, %middle, %zero) <{input_unsigned = true, output_unsigned = false, per_channel = false, rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>, scale32 = true}> : (!image, tensor<1xi32>, tensor<1xi8>, tensor<1xui8>, tensor<1xi8>) -> tensor<?x4x4x2xi8>
    %weight = "tosa.const"() <{values = dense<"0x0102030405060708090A0B0C0D0E0F1011FF"> : tensor<1x3x3x2xi8>}> : () -> tensor<1x3x3x2xi8>
    %bias = "tosa.const"() <{values = dense<[-7]> : tensor<1xi32>}> : () -> tensor<1xi32>
    %sum = "tosa.conv2d"(%signed, %weight, %bias, %zero, %zero) <{acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}> : (tensor<?x4x4x2xi8>, tensor<1x3x3x2xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x4x4x1xi32> loc(#stem)
    %bytes = "tosa.cast"(%sum) <{input_unsigned = false}> : (tensor<?x4x4x1xi32>) -> tensor<?x4x4x1xi8> loc(fused["cast", "other"])

    %parts:2 = tosa.rfft2d %wave local_bound(true) : (tensor<1x2x4xf32>) -> (tensor<1x2x3xf32>, tensor<1x2x3xf32>) loc("net.py":9:1 to 10:4)
    %gain = tosa.const values(dense_resource<gain> : tensor<1x1x3xf32>) : () -> tensor<1x1x3xf32>
    %scaled = tosa.mul %parts#1, %gain, %zero : (tensor<1x2x3xf32>, tensor<1x1x3xf32>, tensor<1xi8>) -> tensor<1x2x3xf32> loc(callsite("mul" at "caller"))
    %start = tosa.const_shape values(dense<0> : tensor<3xindex>) : () -> !tosa.shape<3>
    %size = tosa.const_shape values(dense<[1, 2, 3]> : tensor<3xindex>) : () -> !tosa.shape<3>
    %whole = tosa.slice %scaled, %start, %size : (tensor<1x2x3xf32>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<*xf32> loc("slice")
    %clamped = tosa.clamp %whole min_val(-1.500000e+00 : f32) max_val(0x7F800000 : f32) nan_mode<IGNORE> : (tensor<*xf32>) -> tensor<1x2x3xf32> loc("clamp")

    %c = tosa.const values(dense<[true, false, true, true, false, false, false, false, true]> : tensor<9xi1>) : () -> tensor<9xi1>
    %d = tosa.const values(dense<[-1, 140737488355327, -140737488355328]> : tensor<3xi48>) : () -> tensor<3xi48>
    %e = tosa.const values(dense<[-7, 0, 7]> : tensor<3xi4>) : () -> tensor<3xi4>
    %f = tosa.const values(dense<[448.0, -0.125]> : tensor<2xf8E4M3FN>) : () -> tensor<2xf8E4M3FN>
    %g = tosa.const values(dense<[0xFF80, 1.5]> : tensor<2xbf16>) : () -> tensor<2xbf16>
    %h = tosa.const values(dense<[-5, 2147483647]> : tensor<2xi64>) : () -> tensor<2xi64>
    %i = tosa.const values(dense<[0.1, -2.0e+30]> : tensor<2xf64>) : () -> tensor<2xf64>
    %j = tosa.const values(dense<6.5504e+04> : tensor<2x2xf16>) : () -> tensor<2x2xf16>
    return %bytes, %clamped, %c, %d, %e, %f, %g, %h, %i, %j : tensor<?x4x4x1xi8>, tensor<1x2x3xf32>, tensor<9xi1>, tensor<3xi48>, tensor<3xi4>, tensor<2xf8E4M3FN>, tensor<2xbf16>, tensor<2xi64>, tensor<2xf64>, tensor<2x2xf16>
  }
}
{-# dialect_resources: {builtin: {gain: "0x040000000000803F00000040000040C0"}} #-}
