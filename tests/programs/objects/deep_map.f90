! OpenMP maps allocatable components at any depth, in arrays and in extensions, and mappers say the rest.
! flags: -mp=gpu
! with: parts/fields.f90
program main
  use fields
  implicit none
  type :: site
    complex(8), allocatable :: m(:, :)
  end type
  type :: node
    integer :: v = 0
    type(node), allocatable :: next
  end type
  type :: level
    type(site) :: pair(2)
    type(field), allocatable :: fs(:)
  end type
  !$omp declare mapper(shallow : site :: s) map(to: s%m(:, 1:1))
  type(site), allocatable :: s(:)
  type(node) :: list
  type(level) :: l
  type(field) :: u
  class(storage), allocatable :: any_kind
  integer, allocatable :: moved(:)
  integer :: a, i, j

  allocate(s(200))
  do a = 1, size(s)
    if (a /= 7) allocate(s(a)%m(mod(a, 4) + 1, 2), source=(1d0, 1d0))
  end do
  !$omp target data map(tofrom: s)
  do i = 1, 2
    !$omp target teams distribute parallel do
    do a = 1, size(s)
      if (allocated(s(a)%m)) s(a)%m(1, 2) = s(a)%m(1, 2) * a
    end do
  end do
  !$omp target update from(s(3:5:2))
  if (s(5)%m(1, 2) /= (25, 25)) error stop 1
  !$omp end target data
  if (s(200)%m(1, 2) /= (40000, 40000) .or. s(199)%m(2, 1) /= (1, 1) .or. allocated(s(7)%m)) error stop 2

  allocate(list%next)
  allocate(list%next%next)
  !$omp target enter data map(alloc: list)
  !$omp target
  list%next%next%v = 5
  !$omp end target
  !$omp target exit data map(from: list)
  if (list%next%next%v /= 5) error stop 3

  ! The module's mapper brings the pointer's target along, in a component too.
  allocate(l%fs(3), l%pair(2)%m(2, 2))
  do a = 1, 3
    allocate(l%fs(a)%ids(a), l%fs(a)%v(10))
    l%fs(a)%ids = a
    l%fs(a)%used = 4
    l%fs(a)%v = -1
  end do
  !$omp target enter data map(to: l)
  !$omp target teams distribute parallel do
  do a = 1, 3
    l%fs(a)%v(4) = sum(l%fs(a)%ids)
    if (a == 1) l%pair(2)%m = 3
  end do
  !$omp target exit data map(from: l)
  if (l%fs(3)%v(4) /= 9 .or. l%fs(3)%v(5) /= -1 .or. any(l%pair(2)%m /= 3)) error stop 4

  ! Programs that map the components themselves get their copies.
  allocate(u%ids(30))
  !$omp target enter data map(alloc: u)
  u%ids = 2
  !$omp target enter data map(to: u%ids)
  !$omp target teams distribute parallel do
  do i = 1, 30
    u%ids(i) = u%ids(i) * i
  end do
  !$omp target exit data map(from: u%ids)
  if (sum(u%ids) /= 930) error stop 5
  u%ids = 1
  !$omp target enter data map(to: u%ids)
  !$omp target map(from: j)
  j = u%ids(30)
  !$omp end target
  !$omp target exit data map(release: u%ids, u)
  if (j /= 1) error stop 8

  ! What has left its owner is not taken for present.
  !$omp target enter data map(to: u)
  call move_alloc(u%ids, moved)
  moved = 4
  !$omp target map(to: moved) map(from: j)
  j = moved(30)
  !$omp end target
  !$omp target exit data map(delete: u)
  if (j /= 4) error stop 9

  allocate(tagged :: any_kind)
  select type (any_kind)
  type is (tagged)
    any_kind%tags = [1, 2, 3]
  end select
  !$omp target enter data map(to: any_kind)
  j = 0
  !$omp target map(tofrom: j)
  select type (any_kind)
  type is (tagged)
    j = any_kind%tags(3)
  end select
  !$omp end target
  !$omp target exit data map(release: any_kind)
  if (j /= 3) error stop 6

  !$omp target map(mapper(shallow), tofrom: s(2)) map(from: j)
  j = int(s(2)%m(3, 1))
  !$omp end target
  if (j /= 1) error stop 7
  call inner()
contains
  ! A mapper in an internal procedure that uses its host's variables.
  subroutine inner()
    !$omp declare mapper(last : site :: x) map(to: x%m(:, size(x%m, 2):))
    type(site) :: own
    integer :: found
    allocate(own%m(2, 3), source=s(2)%m(3, 1))
    !$omp target map(mapper(last), to: own) map(from: found)
    found = int(own%m(2, 3))
    !$omp end target
    if (found /= j) error stop 10
  end subroutine
end program
