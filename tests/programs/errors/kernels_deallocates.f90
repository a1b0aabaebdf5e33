! A construct cannot deallocate what the host allocated.
! expect: compile line=11 word=deallocate
subroutine work(total, is_left)
  implicit none
  real(8) :: total
  logical :: is_left
  real(8), allocatable :: v(:)
  allocate (v(30), source=1d0)
  !$acc kernels
  total = sum(v)
  deallocate (v)
  !$acc end kernels
  is_left = allocated(v)
end subroutine

program main
  implicit none
  real(8) :: total
  logical :: is_left
  call work(total, is_left)
  if (is_left .or. total /= 30) error stop 1
  print '(a)', 'ok'
end program
