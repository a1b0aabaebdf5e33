! A type-bound call is direct where its file knows one procedure for it. An extension from elsewhere still gets its own.
! with: parts/gas_laws.f90
module stiff_laws
  use gas_laws
  type, extends(gas) :: stiff_gas
  contains
    procedure :: pressure => stiff_pressure
  end type
contains
  pure real(8) function stiff_pressure(self, energy)
    !$acc routine seq
    class(stiff_gas), intent(in) :: self
    real(8), intent(in) :: energy
    stiff_pressure = self%gamma * energy + 100
  end function
end module

program main
  use stiff_laws
  implicit none
  type(solver) :: run
  type(air) :: plain
  real(8) :: p(500)
  integer :: i, calls
  call apply(plain, p)
  if (any(p /= [(2 * i, i = 1, 500)])) error stop 1
  call apply(stiff_gas(3), p)
  if (any(p /= [(3 * i + 100, i = 1, 500)])) error stop 2
  call apply(plain, p, plain)
  if (p(7) /= 28) error stop 7
  call apply(plain, p, stiff_gas(3))
  if (p(7) /= 142) error stop 8
  if (run%total(0) /= 0) error stop 3
  allocate (run%law, source=gas(4))
  if (run%total(10) /= 220) error stop 4
  deallocate (run%law)
  allocate (run%law, source=stiff_gas(4))
  if (run%total(10) /= 1220) error stop 5

  ! With no interface, as in programs that an earlier release linked, the API takes its queue as a plain integer.
  calls = 0
  !$acc enter data copyin(calls)
  !$acc serial async(3) present(calls)
  calls = 7
  !$acc end serial
  !$acc update self(calls) async(3)
  call acc_wait(3)
  if (calls /= 7) error stop 6
end program
