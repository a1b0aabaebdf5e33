! Each form of `atomic compare`.
! flags: -mp=gpu
program atomic_compare
  implicit none
  integer :: i, owner, before, winners
  real(8) :: most
  owner = -1
  winners = 0
  most = 0
  !$omp target teams distribute parallel do map(owner, most) private(before) reduction(+:winners)
  do i = 1, 1000
    !$omp atomic compare
    if (most < mod(i * 7, 1000)) most = mod(i * 7, 1000)
    !$omp atomic compare capture
    before = owner
    if (owner == -1) then
      owner = i
    end if
    !$omp end atomic
    if (before == -1) winners = winners + 1
  end do
  if (most /= 999 .or. winners /= 1) error stop 1
end program
