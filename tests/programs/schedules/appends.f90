! Appends that a gang queues all arrive, each in a place of its own, also where the queue or the list is too short.
! info: Each gang queues what it appends
program appends
  implicit none
  integer, parameter :: n = 30000
  integer :: kept(n), seen(n), length, slot, room, i, j
  real(8) :: halves(n)

  do room = 100, n, n - 100
    length = 5
    kept = 0
    !$acc parallel loop copy(length, kept, halves) private(slot)
    do i = 1, n
      if (mod(i, 3) == 0) cycle
      !$acc atomic capture
      length = length + 1
      slot = length
      !$acc end atomic
      if (slot <= room) then
        kept(slot) = i
        halves(slot) = i / 2d0
      end if
    end do
    if (length /= 20005) error stop 1
    call check(kept(6:min(room, length)))
    if (any(halves(6:min(room, length)) /= kept(6:min(room, length)) / 2d0) .or. any(kept(:5) /= 0)) error stop 2
  end do

  length = 0
  !$acc parallel loop copy(length, kept)
  do j = 1, 200
    !$acc loop private(slot)
    do i = 1, mod(j, 17)
      !$acc atomic capture
      slot = length
      length = length + 1
      !$acc end atomic
      kept(slot + 1) = 20 * j + i
    end do
  end do
  if (length /= sum([(mod(j, 17), j = 1, 200)])) error stop 3
  call check(kept(:length))
contains
  subroutine check(list)
    integer :: list(:)
    if (any(list < 1)) error stop 4
    seen = 0
    seen(list) = 1
    if (sum(seen) /= size(list)) error stop 5
  end subroutine
end program
