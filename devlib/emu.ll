; The primitives on the emulated GPU. The runtime's side is described in the abi crate.

@gw.failure_format = private constant [10 x i8] c"%s: %s%s\0A\00"

declare ptr @__gw_emu_position() nounwind willreturn memory(none)
declare ptr @__gw_emu_shared() nounwind willreturn memory(none)
declare ptr @__gw_emu_global(i64) nounwind willreturn memory(none)
declare void @__gw_emu_block_barrier() convergent
declare void @__gw_emu_warp_barrier(i32) convergent
declare i32 @__gw_emu_shuffle(i32, i32, i32) convergent
declare ptr @__gw_emu_malloc(i64)
declare void @__gw_emu_free(ptr)
declare ptr @__gw_emu_backing(ptr)
declare i32 @__gw_emu_claim_stack(i64)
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

define void @gw.warp_barrier(i32 %mask) alwaysinline convergent {
  call void @__gw_emu_warp_barrier(i32 %mask)
  ret void
}

define i32 @gw.shuffle(i32 %mask, i32 %value, i32 %lane) alwaysinline convergent {
  %result = call i32 @__gw_emu_shuffle(i32 %mask, i32 %value, i32 %lane)
  ret i32 %result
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

define i1 @gw.claim_stack(i64 %bytes) alwaysinline {
  %answer = call i32 @__gw_emu_claim_stack(i64 %bytes)
  %fits = icmp ne i32 %answer, 0
  ret i1 %fits
}

define void @gw.fail(ptr %where, ptr %what, ptr %detail) noinline noreturn cold {
  %text = call ptr @__gw_emu_backing(ptr %detail)
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @gw.failure_format, ptr %where, ptr %what, ptr %text)
  call void @__gw_emu_trap()
  unreachable
}
