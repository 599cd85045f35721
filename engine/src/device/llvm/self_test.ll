; Scales the first `count` of four numbers by 1.5, 2.5, 3.5 and 4.5, clears the others, and returns the floor of the first.
; It has what a port is most likely to get wrong: a constant in memory, a masked load, a call out, and a frame of several pages.

define float @kernel(ptr %numbers, i32 %count) #0 {
  %frame = alloca [9000 x i8]
  store volatile i8 0, ptr %frame
  %first = insertelement <4 x i32> poison, i32 %count, i32 0
  %counts = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  %running = icmp ult <4 x i32> <i32 0, i32 1, i32 2, i32 3>, %counts
  %loaded = call <4 x float> @llvm.masked.load.v4f32.p0(ptr %numbers, i32 4, <4 x i1> %running, <4 x float> zeroinitializer)
  %scaled = fmul <4 x float> %loaded, <float 1.5, float 2.5, float 3.5, float 4.5>
  store <4 x float> %scaled, ptr %numbers, align 4
  %lane = extractelement <4 x float> %scaled, i32 0
  %floor = call float @floorf(float %lane) nobuiltin
  ret float %floor
}

declare <4 x float> @llvm.masked.load.v4f32.p0(ptr, i32, <4 x i1>, <4 x float>)
declare float @floorf(float)

attributes #0 = { nounwind noredzone "probe-stack"="inline-asm" }
