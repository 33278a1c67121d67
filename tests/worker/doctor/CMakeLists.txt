trimus_test(doctor-tests SOURCES examination_test.cpp PRIVATE worker_doctor trimus_test_instance)
