// A charge is accepted like any other payment.
import './payments-gateway.js';
