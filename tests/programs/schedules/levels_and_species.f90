! A level loop of `kernels` shares one launch with its nest where columns are apart, and not where they meet.
! Loops over a cell's species are unrolled for bounds on their number, and any other number works too.
! count: launch=46
! info: Each iteration of its nest keeps to its own column
! info: Versions are taken for the likely lengths
module mixture
  implicit none
  type field
    integer, allocatable :: values(:, :)
  end type
  integer :: species
  !$acc declare create(species)
contains
  subroutine integrate(a, b, thickness, offload)
    integer :: a(:, :, :), b(:, :, :), thickness(:), i, j, k
    logical :: offload

    ! Arrays of any strides are tested when the loops start.
    !$acc kernels if(offload)
    b(:, :, 1) = 1
    do k = 2, size(a, 3)
      b(:, :, k) = mod(3 * b(:, :, k - 1) + a(:, :, k) * thickness(k), 1009)
    end do
    do k = size(a, 3) - 1, 1, -1
      !$acc loop independent collapse(2)
      do j = 1, size(a, 2)
        do i = 1, size(a, 1)
          a(i, j, k) = mod(a(i, j, k) + 2 * a(i, j, k + 1) + b(i, j, k), 1009)
        end do
      end do
    end do
    do k = 2, size(a, 3)
      !$acc loop independent collapse(2)
      do j = 2, size(a, 2)
        do i = 1, size(a, 1)
          b(i, j, k) = mod(b(i, j - 1, k - 1) + a(i, j, k), 1009)
        end do
      end do
    end do
    !$acc end kernels
  end subroutine

  subroutine normalise(q, offload)
    type(field) :: q(:)
    logical :: offload
    integer :: share(species), total, i, j, s
    !$acc parallel loop collapse(2) private(share, total) if(offload)
    do j = 1, 3
      do i = 1, 40
        total = 0
        do s = 1, species
          share(s) = q(s)%values(i, j)
          total = total + share(s)
        end do
        do s = species, 1, -1
          q(s)%values(i, j) = 100 * share(s) / total + s
        end do
      end do
    end do
  end subroutine
end module

program levels_and_species
  use mixture
  implicit none
  integer :: a(70, 9, 12, 2), b(70, 9, 12, 2), k, s
  type(field) :: q(9, 2)
  a(:, :, :, 1) = reshape([(mod(k * 37, 101), k = 1, size(a) / 2)], [70, 9, 12])
  a(:, :, :, 2) = a(:, :, :, 1)
  do k = 1, 2
    call integrate(a(:, :, :, k), b(:, :, :, k), [(s, s = 1, 12)], k == 1)
  end do
  if (any(a(:, :, :, 1) /= a(:, :, :, 2)) .or. any(b(:, :, :, 1) /= b(:, :, :, 2))) error stop 1
  do s = 1, 9
    q(s, :) = field(reshape([(1 + mod(k * s, 17), k = 1, 120)], [40, 3]))
  end do
  do k = 1, 9
    species = k + command_argument_count()
    !$acc update device(species)
    call normalise(q(:, 1), .true.)
    call normalise(q(:, 2), .false.)
    if (any([(any(q(s, 1)%values /= q(s, 2)%values), s = 1, 9)])) error stop 2
  end do
end program
