; The primitives on an NVIDIA GPU. LLVM knows the range of each special register.

@gw.failure_format = private constant [10 x i8] c"%s: %s%s\0A\00"
@gw.has_failed = internal addrspace(1) global i32 0
@__gw_globals = external addrspace(4) global ptr addrspace(1)
@__gw_stack_bytes = external addrspace(4) global i64
; Local memory has the same addresses in every thread, so all the threads of a block store the same number here.
@gw.stack_floor = internal addrspace(3) global i64 undef

declare i32 @vprintf(ptr, ptr)
declare noalias ptr @malloc(i64)
declare void @free(ptr)

define internal i32 @gw.choose(i32 %axis, i32 %x, i32 %y, i32 %z) alwaysinline {
  %is_x = icmp eq i32 %axis, 0
  %is_y = icmp eq i32 %axis, 1
  %y_or_z = select i1 %is_y, i32 %y, i32 %z
  %value = select i1 %is_x, i32 %x, i32 %y_or_z
  ret i32 %value
}

define i32 @gw.thread_index(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %value = call i32 @gw.choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %value
}

define i32 @gw.block_size(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  %value = call i32 @gw.choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %value
}

define i32 @gw.block_index(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %value = call i32 @gw.choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %value
}

define i32 @gw.grid_size(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
  %value = call i32 @gw.choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %value
}

define void @gw.block_barrier() alwaysinline convergent {
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  ret void
}

define i1 @gw.warp_is_together() alwaysinline convergent {
  %active = call i32 @llvm.nvvm.activemask()
  %is_together = icmp eq i32 %active, -1
  ret i1 %is_together
}

; Without `nomerge`, calls with a constant mask would be joined to their slower neighbours.
define void @gw.warp_barrier(i64 %lanes) alwaysinline convergent {
  %mask = trunc i64 %lanes to i32
  call void @llvm.nvvm.bar.warp.sync(i32 %mask) nomerge
  ret void
}

define i32 @gw.shuffle(i64 %lanes, i32 %value, i32 %lane) alwaysinline convergent {
  %mask = trunc i64 %lanes to i32
  %result = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %mask, i32 %value, i32 %lane, i32 31) nomerge
  ret i32 %result
}

; The abi crate's `specialised_ptx` uncovers the instruction for the GPUs that have it.
define { double, double, double, double } @gw.multiply_matrices(double %a0, double %a1, double %b0, double %c0, double %c1, double %c2, double %c3) alwaysinline convergent {
  %sums = call { double, double, double, double } asm sideeffect "trap; // gw.matrix: mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {$0, $1, $2, $3}, {$4, $5}, {$6}, {$0, $1, $2, $3};", "=d,=d,=d,=d,d,d,d,0,1,2,3"(double %a0, double %a1, double %b0, double %c0, double %c1, double %c2, double %c3) convergent nounwind memory(none)
  ret { double, double, double, double } %sums
}

define void @gw.prefetch(ptr %address) alwaysinline {
  call void asm sideeffect "prefetch.L2 [$0];", "l"(ptr %address) nounwind willreturn memory(inaccessiblemem: readwrite)
  ret void
}

define i32 @gw.warp_slot() alwaysinline {
  %multiprocessor = call i32 @llvm.nvvm.read.ptx.sreg.smid()
  %warp = call i32 @llvm.nvvm.read.ptx.sreg.warpid()
  %first = shl i32 %multiprocessor, 6
  %slot = add i32 %first, %warp
  ret i32 %slot
}

define i64 @gw.active_lanes(i64 %own) alwaysinline convergent {
  %active = call i32 @llvm.nvvm.activemask()
  %mask = zext i32 %active to i64
  ret i64 %mask
}

define i64 @gw.match(i64 %mask, i64 %value) alwaysinline convergent {
  %active = trunc i64 %mask to i32
  %same = call i32 @llvm.nvvm.match.any.sync.i64(i32 %active, i64 %value)
  %result = zext i32 %same to i64
  ret i64 %result
}

define i64 @gw.ballot(i64 %mask, i1 %condition) alwaysinline convergent {
  %active = trunc i64 %mask to i32
  %holding = call i32 @llvm.nvvm.vote.ballot.sync(i32 %active, i1 %condition)
  %result = zext i32 %holding to i64
  ret i64 %result
}

define void @gw.fence() alwaysinline {
  fence syncscope("device") acq_rel
  ret void
}

; acc_device_nvidia
define i32 @gw.device_type() alwaysinline {
  ret i32 4
}

define ptr @gw.global(i64 %index) alwaysinline {
  %entry = getelementptr ptr addrspace(1), ptr addrspace(4) @__gw_globals, i64 %index
  %global = load ptr addrspace(1), ptr addrspace(4) %entry, !invariant.load !{}
  %address = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %address
}

define ptr @gw.allocate(i64 %bytes) alwaysinline {
  %memory = call ptr @malloc(i64 %bytes)
  ret ptr %memory
}

define void @gw.release(ptr %memory) alwaysinline {
  call void @free(ptr %memory)
  ret void
}

define void @gw.enter_stack() alwaysinline {
  %top = call ptr @llvm.stacksave.p0()
  %address = ptrtoint ptr %top to i64
  %bytes = load i64, ptr addrspace(4) @__gw_stack_bytes
  %floor = sub i64 %address, %bytes
  store i64 %floor, ptr addrspace(3) @gw.stack_floor
  ret void
}

define i1 @gw.claim_stack(i64 %bytes, i64 %spare) alwaysinline {
  %top = call ptr @llvm.stacksave.p0()
  %address = ptrtoint ptr %top to i64
  %floor = load i64, ptr addrspace(3) @gw.stack_floor
  %room = call i64 @llvm.usub.sat.i64(i64 %address, i64 %floor)
  %rest = call i64 @llvm.usub.sat.i64(i64 %room, i64 %spare)
  %fits = icmp ule i64 %bytes, %rest
  ret i1 %fits
}

; The first thread to fail prints and traps. The others leave, lest they trap before it has printed.
define void @gw.fail(ptr %where, ptr %what, ptr %detail) noinline noreturn cold {
  %arguments = alloca [3 x ptr]
  %earlier = atomicrmw xchg ptr addrspace(1) @gw.has_failed, i32 1 syncscope("device") monotonic
  %is_first = icmp eq i32 %earlier, 0
  br i1 %is_first, label %report, label %leave
report:
  %second = getelementptr ptr, ptr %arguments, i64 1
  %third = getelementptr ptr, ptr %arguments, i64 2
  store ptr %where, ptr %arguments
  store ptr %what, ptr %second
  store ptr %detail, ptr %third
  call i32 @vprintf(ptr @gw.failure_format, ptr %arguments)
  call void @llvm.trap()
  unreachable
leave:
  call void @llvm.nvvm.exit()
  unreachable
}
