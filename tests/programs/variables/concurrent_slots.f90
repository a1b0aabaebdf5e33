! Scratch space of `do concurrent` that an index array, a remainder or a routine of another file chooses, and the like of it that stays parallel.
! flags: -stdpar=gpu -gpu=nomanaged
! with: parts/scratch_routines.f90
! info: concurrent_slots.f90:24: warning: iterations may set and read the same elements of `picked`
! info: iterations may set and read the same elements of `wrapped`
! info: Loop runs in order if a routine may use its part of handed as scratch space
! no-info: same elements of `one`
! no-info: same elements of `field`
! no-info: same elements of `promised`
program main
  use scratch_routines
  implicit none
  integer, parameter :: n = 200
  real(8) :: a(n), expected(n), picked(40, 4), wrapped(40, 4), handed(40, 4), one(4), field(6, 2 * n), promised(6, n), line(40)
  integer :: slot(n), order(n), i, k, width, slots
  width = 40 + command_argument_count()
  slots = 4 + command_argument_count()
  slot = [(mod(i * i, 4) + 1, i = 1, n)]
  order = [(mod(7 * i, n) + 1, i = 1, n)]
  expected = [(40 * i, i = 1, n)]
  picked = 0; wrapped = 0; handed = 0; one = 0; line = 0; promised = 0
  field = 1

  do concurrent (i = 1:n)
    picked(:width, slot(i)) = i
    a(i) = sum(picked(:width, slot(i)))
  end do
  call check(1)
  do concurrent (i = 1:n)
    call fill(wrapped(:, modulo(i, slots) + 1), i)
    wrapped(1, modulo(i, slots) + 1) = i
    a(i) = total(wrapped(:, modulo(i, slots) + 1))
  end do
  call check(2)
  do concurrent (i = 1:n)
    call through(handed(1, slot(i)), i, a(i))
  end do
  call check(3)
  do concurrent (i = 1:n)
    one(slot(i)) = 0
    do k = 1, width
      one(slot(i)) = one(slot(i)) + i
    end do
    a(i) = one(slot(i))
  end do
  call check(4)
  call with_assumed_shape(line)
  call check(5)
  call with_optional()
  call check(6)
  call with_optional(line)
  call check(7)

  do concurrent (i = 1:n)
    do k = 1, width - 34
      field(k, n + order(i)) = field(k, order(i)) + i
    end do
  end do
  do concurrent (i = 1:n)
    call double(field(:, n + order(i)))
  end do
  if (any(field(3, n + order) /= [(2 * i + 2, i = 1, n)])) error stop 8
  do concurrent (i = 1:n) shared(promised)
    promised(:width - 35, order(i)) = 8 * i
    a(i) = sum(promised(:width - 35, order(i)))
  end do
  call check(9)
contains
  subroutine check(part)
    integer :: part
    if (any(a /= expected)) error stop part
    a = 0
  end subroutine

  subroutine with_assumed_shape(w)
    real(8) :: w(:)
    do concurrent (i = 1:n)
      call fill(w, i)
      a(i) = total(w)
    end do
  end subroutine

  subroutine with_optional(spare)
    real(8), optional :: spare(40)
    do concurrent (i = 1:n)
      a(i) = 40 * i
      if (present(spare)) then
        spare = i
        a(i) = total(spare)
      end if
    end do
  end subroutine
end program
