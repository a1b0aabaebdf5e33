! Loops over levels are joined across different ranges and boundary statements, with sizes and tables from a module.
! Few levels take the version that keeps them apart.
! info: 29, Loop is joined with the one before it
! info: 39, Loop is joined with the one before it
! info: 45, Loop is joined with the one before it
module atmosphere
  implicit none
  integer :: width, levels
  integer, allocatable :: weight(:)
  !$acc declare create(width, levels, weight)
contains
  subroutine diffuse(t, total)
    !$acc routine vector
    integer, intent(inout) :: t(width, levels)
    integer, intent(out) :: total(width)
    integer :: heat(width, levels), flux(width, levels + 1), running(width, levels), i, k
    do k = 1, levels
      !$acc loop vector
      do i = 1, width
        heat(i, k) = t(i, k) * weight(k)
      end do
    end do
    !$acc loop vector
    do i = 1, width
      flux(i, 1) = 3
      flux(i, levels + 1) = -i
    end do
    !$acc loop seq
    do k = 2, levels
      !$acc loop vector
      do i = 1, width
        flux(i, k) = heat(i, k) - 2 * heat(i, k - 1)
      end do
    end do
    !$acc loop vector
    do i = 1, width
      running(i, 1) = heat(i, 1)
    end do
    do k = 2, levels
      !$acc loop vector
      do i = 1, width
        running(i, k) = mod(3 * running(i, k - 1) + flux(i, k), 1009)
      end do
    end do
    do k = 1, levels
      !$acc loop vector
      do i = 1, width
        t(i, k) = mod(t(i, k) + flux(i, k + 1) - flux(i, k) + running(i, k), 1009)
      end do
    end do
    !$acc loop vector
    do i = 1, width
      total(i) = running(i, levels) + flux(i, 2)
    end do
  end subroutine

  subroutine step(t, total, offload)
    integer :: t(width, levels, 3), total(width, 3), b
    logical :: offload
    !$acc parallel loop gang copy(t) copyout(total) if(offload)
    do b = 1, 3
      call diffuse(t(:, :, b), total(:, b))
    end do
  end subroutine
end module

program sweeps
  use atmosphere
  implicit none
  integer :: t(5 * 12 * 3, 2), total(5 * 3, 2), k
  width = 5
  weight = [(k * k - 7, k = 1, 12)]
  do levels = 2, 12
    !$acc update device(width, levels, weight)
    t = spread([(mod(k * 37, 101), k = 1, size(t, 1))], 2, 2)
    call step(t(:, 1), total(:, 1), .true.)
    call step(t(:, 2), total(:, 2), .false.)
    if (any(t(:, 1) /= t(:, 2)) .or. any(total(:, 1) /= total(:, 2))) error stop
  end do
end program
