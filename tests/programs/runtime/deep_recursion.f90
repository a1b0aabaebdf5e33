! A recursion that fits runs, and one that does not is stopped before it overwrites anything.
! output: shallow 820
! expect: run line=6 word=GW_STACK_SIZE
module paths
contains
  recursive integer function walk(depth) result(total)
    !$acc routine seq
    integer, value :: depth
    integer :: kept(8)
    kept = depth
    total = 0
    if (depth > 0) total = mod(walk(depth - 1) + kept(mod(depth, 8) + 1), 1000003)
  end function
end module

program deep_recursion
  use paths
  integer :: found(64), depth, i
  do depth = 40, 100040, 100000
    !$acc parallel loop copyout(found)
    do i = 1, 64
      found(i) = walk(depth)
    end do
    print '(a, i0)', 'shallow ', found(64)
  end do
end program
