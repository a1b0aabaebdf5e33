; The primitives on the emulated GPU. The runtime's side is described in the abi crate.

@gw.failure_format = private constant [10 x i8] c"%s: %s%s\0A\00"

declare ptr @__gw_emu_position() nounwind willreturn memory(none)
declare ptr @__gw_emu_shared() nounwind willreturn memory(none)
declare ptr @__gw_emu_global(i64) nounwind willreturn memory(none)
declare void @__gw_emu_block_barrier() convergent
declare void @__gw_emu_warp_barrier(i64) convergent
declare i32 @__gw_emu_shuffle(i64, i32, i32) convergent
declare ptr @__gw_emu_malloc(i64)
declare void @__gw_emu_free(ptr)
declare ptr @__gw_emu_backing(ptr)
declare i32 @__gw_emu_claim_stack(i64, i64)
declare void @__gw_emu_trap() noreturn
declare i32 @dprintf(i32, ptr, ...)

define internal i32 @gw.position(i32 %row, i32 %axis) alwaysinline {
  %position = call ptr @__gw_emu_position()
  %entry = getelementptr [3 x i32], ptr %position, i32 %row, i32 %axis
  %value = load i32, ptr %entry
  ret i32 %value
}

define i32 @gw.thread_index(i32 %axis) alwaysinline {
  %value = call i32 @gw.position(i32 0, i32 %axis)
  ret i32 %value
}

define i32 @gw.block_size(i32 %axis) alwaysinline {
  %value = call i32 @gw.position(i32 1, i32 %axis)
  ret i32 %value
}

define i32 @gw.block_index(i32 %axis) alwaysinline {
  %value = call i32 @gw.position(i32 2, i32 %axis)
  ret i32 %value
}

define i32 @gw.grid_size(i32 %axis) alwaysinline {
  %value = call i32 @gw.position(i32 3, i32 %axis)
  ret i32 %value
}

define void @gw.block_barrier() alwaysinline convergent {
  call void @__gw_emu_block_barrier()
  ret void
}

; Lanes run one at a time.
define i1 @gw.warp_is_together() alwaysinline {
  ret i1 false
}

define void @gw.warp_barrier(i64 %mask) alwaysinline convergent {
  call void @__gw_emu_warp_barrier(i64 %mask)
  ret void
}

define i32 @gw.shuffle(i64 %mask, i32 %value, i32 %lane) alwaysinline convergent {
  %result = call i32 @__gw_emu_shuffle(i64 %mask, i32 %value, i32 %lane)
  ret i32 %result
}

define internal double @gw.of_lane(double %value, i32 %lane) convergent {
  %halves = bitcast double %value to <2 x i32>
  %own_low = extractelement <2 x i32> %halves, i32 0
  %own_high = extractelement <2 x i32> %halves, i32 1
  %low = call i32 @__gw_emu_shuffle(i64 4294967295, i32 %own_low, i32 %lane)
  %high = call i32 @__gw_emu_shuffle(i64 4294967295, i32 %own_high, i32 %lane)
  %half = insertelement <2 x i32> poison, i32 %low, i32 0
  %whole = insertelement <2 x i32> %half, i32 %high, i32 1
  %result = bitcast <2 x i32> %whole to double
  ret double %result
}

define void @gw.prefetch(ptr %address) alwaysinline {
  ret void
}

define { double, double, double, double } @gw.multiply_matrices(double %a0, double %a1, double %b0, double %c0, double %c1, double %c2, double %c3) convergent {
start:
  %thread = call i32 @gw.thread_index(i32 0)
  %group_start = and i32 %thread, 28
  %place = and i32 %thread, 3
  %column_start = shl i32 %place, 3
  br label %step
step:
  %k = phi i32 [ 0, %start ], [ %next, %step ]
  %s0 = phi double [ %c0, %start ], [ %d0, %step ]
  %s1 = phi double [ %c1, %start ], [ %d1, %step ]
  %s2 = phi double [ %c2, %start ], [ %d2, %step ]
  %s3 = phi double [ %c3, %start ], [ %d3, %step ]
  %row_lane = add i32 %group_start, %k
  %left_lane = add i32 %column_start, %k
  %right_lane = add i32 %left_lane, 4
  %upper = call double @gw.of_lane(double %a0, i32 %row_lane)
  %lower = call double @gw.of_lane(double %a1, i32 %row_lane)
  %left = call double @gw.of_lane(double %b0, i32 %left_lane)
  %right = call double @gw.of_lane(double %b0, i32 %right_lane)
  %d0 = call double @llvm.fmuladd.f64(double %upper, double %left, double %s0)
  %d1 = call double @llvm.fmuladd.f64(double %upper, double %right, double %s1)
  %d2 = call double @llvm.fmuladd.f64(double %lower, double %left, double %s2)
  %d3 = call double @llvm.fmuladd.f64(double %lower, double %right, double %s3)
  %next = add i32 %k, 1
  %is_done = icmp eq i32 %next, 4
  br i1 %is_done, label %done, label %step
done:
  %one = insertvalue { double, double, double, double } poison, double %d0, 0
  %two = insertvalue { double, double, double, double } %one, double %d1, 1
  %three = insertvalue { double, double, double, double } %two, double %d2, 2
  %sums = insertvalue { double, double, double, double } %three, double %d3, 3
  ret { double, double, double, double } %sums
}

; A block that was kept would hide a use after its routine has returned.
define i32 @gw.warp_slot() alwaysinline {
  ret i32 -1
}

; Each lane runs alone.
define i64 @gw.active_lanes(i64 %own) alwaysinline {
  ret i64 %own
}

define i64 @gw.match(i64 %own, i64 %value) alwaysinline {
  ret i64 %own
}

define i64 @gw.ballot(i64 %own, i1 %condition) alwaysinline {
  %result = select i1 %condition, i64 %own, i64 0
  ret i64 %result
}

define void @gw.fence() alwaysinline {
  fence seq_cst
  ret void
}

; acc_device_emu
define i32 @gw.device_type() alwaysinline {
  ret i32 7
}

define ptr @gw.global(i64 %index) alwaysinline {
  %address = call ptr @__gw_emu_global(i64 %index)
  ret ptr %address
}

define ptr @gw.shared(i64 %offset) alwaysinline {
  %start = call ptr @__gw_emu_shared()
  %address = getelementptr i8, ptr %start, i64 %offset
  ret ptr %address
}

define ptr @gw.allocate(i64 %bytes) alwaysinline {
  %memory = call ptr @__gw_emu_malloc(i64 %bytes)
  ret ptr %memory
}

define void @gw.release(ptr %memory) {
  %is_null = icmp eq ptr %memory, null
  br i1 %is_null, label %done, label %free
free:
  call void @__gw_emu_free(ptr %memory)
  br label %done
done:
  ret void
}

define void @gw.enter_stack() alwaysinline {
  ret void
}

define i1 @gw.claim_stack(i64 %bytes, i64 %spare) alwaysinline {
  %answer = call i32 @__gw_emu_claim_stack(i64 %bytes, i64 %spare)
  %fits = icmp ne i32 %answer, 0
  ret i1 %fits
}

define void @gw.fail(ptr %where, ptr %what, ptr %detail) noinline noreturn cold {
  %text = call ptr @__gw_emu_backing(ptr %detail)
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @gw.failure_format, ptr %where, ptr %what, ptr %text)
  call void @__gw_emu_trap()
  unreachable
}
